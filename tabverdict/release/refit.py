"""Fit the champion's recipe on all rows. Every choice stays as the development rows made it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from tabverdict.calibration.blend import blend
from tabverdict.calibration.cross_fitting import CrossFitter, calibrate
from tabverdict.cores import usable_cores
from tabverdict.export.writing import export_model
from tabverdict.features.folds import write_fold
from tabverdict.features.history import add_history, source_columns
from tabverdict.features.store import FINAL, FoldData, fold_data
from tabverdict.features.training_rows import TrainingRows
from tabverdict.io.parquet import read_table, read_tables, write_table
from tabverdict.io.workspace import Work
from tabverdict.models.records import ModelRecord, TrainedModel
from tabverdict.models.registry import load_learner
from tabverdict.project.params import Params
from tabverdict.split.plan import Fold, Plan
from tabverdict.split.splitting import draw_of, usable_rows_and_rule
from tabverdict.table.schema import Schema
from tabverdict.training.cross_validation import CrossValidation
from tabverdict.training.engine import Engine
from tabverdict.training.local import run_locally


def write_refit(
    work: Work,
    params: Params,
    schema: Schema,
    champion: ModelRecord,
    validated: Sequence[Path],
    file: Path,
) -> int:
    """Returns the number of rows that it was fitted on."""
    plan = Plan.load(work.plan)
    fitter = CrossFitter.load(work.development, plan, schema, params.calibration, params.decision)
    weights = {x: champion.members[x] for x in params.models if x in champion.members}

    # Beside the pipeline's matrices, since the system's temporary folder may be small.
    with TemporaryDirectory(".partial", ".refit.", work.features.parent) as scratch:
        final, inputs = fold_data(Path(scratch), FINAL), Path(scratch, "inputs.parquet")
        widened = _write_features(work, params, schema, plan, validated, final, inputs)
        models: list[TrainedModel] = []
        for name, weight in (weights or {champion.name: 1}).items():
            if weight:
                # A fresh process each: LightGBM and torch clash in one process on macOS.
                fit = partial(_refit_model, work, params, final)
                models += run_locally(fit, [name], workers=1, may_fork=False)
            else:
                models.append(TrainedModel.load(work.trained / name))
        # The out-of-fold scores are the same, and so give the same weights, calibrator and
        # intervals. Only the threshold moves, with the refit's scores on the recombined rows.
        calibrated = blend(fitter, models) if weights else calibrate(fitter, *models)
        fitter = replace(fitter, plan=widened)
        file.write_bytes(export_model(calibrated, fitter, schema, final, inputs))
    return widened.rows


def _write_features(
    work: Work,
    params: Params,
    schema: Schema,
    plan: Plan,
    validated: Sequence[Path],
    final: FoldData,
    inputs: Path,
) -> Plan:
    """Returns the plan with the same folds, as positions among all rows."""

    def column(name: str) -> pa.ChunkedArray:
        return read_tables(validated, [name])[name]

    usable, rule = usable_rows_and_rule(column, draw_of(schema, params.split))
    place = np.searchsorted(usable, read_table(work.development_positions)["position"].to_numpy())
    folds = tuple(Fold(place[fold.train], place[fold.validation]) for fold in plan.folds)
    widened = replace(plan, folds=folds, rule=rule)

    table = read_tables(validated, source_columns(schema)).take(usable)
    training, validation = add_history(table, schema, widened, params.seed)
    everything = Fold(np.arange(widened.rows), np.arange(0))
    rows = TrainingRows(training, widened, everything.train, schema, schema.inputs, params.seed)
    write_fold(final, rows, validation, everything, params.features)
    write_table(inputs, validation)
    return widened


def _refit_model(work: Work, params: Params, final: FoldData, name: str) -> TrainedModel:
    learner, settings, plan = load_learner(name), params.settings_of(name), Plan.load(work.plan)
    engine = Engine(params.compute, params.threads or usable_cores(), params.device)
    trained = TrainedModel.load(work.trained / name)
    validation = CrossValidation(
        name, learner, settings, plan, work.features, params.seed, engine, trained.record.loss
    )
    return validation.refit(trained, final)
