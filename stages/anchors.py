"""Score the reference models (constant, linear, naive and any incumbent) out of fold."""

from dataclasses import replace

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.calibration.cross_fitting import CrossFitter, best_of, fixed
from tabverdict.calibration.threshold import needed_columns
from tabverdict.features.store import fold_data
from tabverdict.io.files import atomic
from tabverdict.io.parquet import read_table
from tabverdict.io.workspace import Workspace
from tabverdict.models.naive import has_naive, naive_columns, naive_scores
from tabverdict.models.records import OutOfFold
from tabverdict.models.reference import (
    constant_scores,
    incumbent_scores,
    linear_scores,
    median_scores,
)
from tabverdict.project.params import Params
from tabverdict.split.plan import Plan
from tabverdict.table.schema import read_schema


def run(workspace: Workspace, params: Params) -> None:
    work = workspace.work
    schema, plan = read_schema(workspace.schema), Plan.load(work.plan)
    fitter = CrossFitter.load(work.development, plan, schema, params.calibration, params.decision)
    fitter = replace(fitter, task=schema.task.trained_for(params.verdict.metric))
    folds = [fold_data(work.features, number) for number in range(len(plan.folds))]

    with atomic(work.anchors) as folder:

        def cross_fit(scores: Floats, method: str, weight: Floats = fitter.weight) -> OutOfFold:
            calibration = params.calibration.model_copy(update={"method": method})
            own = replace(fitter, calibration=calibration, weight=weight)
            return own.cross_fit([fixed(scores)])

        if fitter.task.loss == "mae":
            labels = read_table(work.development, needed_columns(schema, params.decision))
            averages = median_scores(labels, schema, plan)
        else:
            sizes = [len(fold.validation) for fold in plan.folds]
            averages = np.vstack([*map(constant_scores, folds, sizes)])
        constant = cross_fit(averages, "none")
        if constant.uncalibrated is not None:
            constant.uncalibrated[:] = 0  # The folds' averages differ, which is no ranking.
        constant.save(folder / "constant")
        linear = np.vstack([*map(linear_scores, folds)])
        cross_fit(linear, params.calibration.method).save(folder / "linear")
        if has_naive(schema, plan):
            past = read_table(work.development, naive_columns(schema))
            rules = naive_scores(past, schema, plan)
            fitter.cross_fit([best_of(fitter, rules)]).save(folder / "naive")
        if name := schema.column_with("incumbent"):
            column = read_table(work.development, [name])[name].to_numpy()[plan.validation_rows]
            scores = incumbent_scores(schema.task, column, fitter.target)
            cross_fit(scores, "auto", fitter.weight * ~np.isnan(column)).save(folder / "incumbent")
