"""Make a model file: the assembled graph, its card and its checksum."""

import hashlib
from itertools import groupby
from pathlib import Path

import numpy as np
import onnx

from tabverdict import __version__
from tabverdict.arrays import sample
from tabverdict.calibration.cross_fitting import Calibrated, CrossFitter
from tabverdict.drift.periods import period_column
from tabverdict.drift.reference import ScoredRows, complete_card
from tabverdict.export.assembly import assemble
from tabverdict.features.store import FoldData
from tabverdict.graph import serialised
from tabverdict.io.parquet import read_rows
from tabverdict.models.records import OutOfFold
from tabverdict.runtime.card import CARD_KEY, LIGHTGBM_KEY, MIN_COUNT, Card
from tabverdict.runtime.integrity import sealed
from tabverdict.table.history import HistorySpec
from tabverdict.table.schema import Schema

REFERENCE_ROWS, REFERENCE_CELLS = 50_000, 5_000_000


def export_model(
    calibrated: Calibrated, fitter: CrossFitter, schema: Schema, final: FoldData, development: Path
) -> bytes:
    record, postprocessing = calibrated.record, calibrated.postprocessing
    model = assemble(onnx.load(final.preprocessing_file), final.layout, schema, calibrated)
    graph, trees = serialised(model, record.name), calibrated.lightgbm_text
    card = Card(
        name=record.name,
        target=schema.target,
        target_column=schema.columns[schema.target.column],
        read=schema.read,
        columns=dict(schema.inputs),
        history=_history(schema, fitter),
        threshold=postprocessing.threshold,
        coverage=postprocessing.coverage,
        log_link=record.log_link,
        relative=final.layout.relative,
        tree_sources=[feature.sources for feature in final.layout.features] if trees else [],
        min_count=max(final.layout.min_count, MIN_COUNT),
        provenance={
            "tabverdict": __version__,
            **_training_libraries(calibrated),
            "development_rows": str(fitter.plan.rows),
            "graph_sha256": hashlib.sha256(graph).hexdigest(),
        },
    )
    card = _with_reference(card, graph, schema, fitter, calibrated.out_of_fold, development)
    model.metadata_props.add(key=CARD_KEY, value=card.model_dump_json())
    if trees:
        model.metadata_props.add(key=LIGHTGBM_KEY, value=trees)
    return sealed(serialised(model, record.name))


def _history(schema: Schema, fitter: CrossFitter) -> HistorySpec | None:
    if not schema.history:
        return None
    assert fitter.plan.times is not None
    return HistorySpec.of(schema, fitter.plan.rule.gap).trained_on(fitter.plan.times)


def _training_libraries(calibrated: Calibrated) -> dict[str, str]:
    """A blend's members may have been trained under different versions."""
    used = {pair for member, _ in calibrated.members for pair in member.record.libraries.items()}
    pairs = groupby(sorted(used), key=lambda pair: pair[0])
    return {name: ", ".join(version for _, version in group) for name, group in pairs}


def _with_reference(
    card: Card,
    graph: bytes,
    schema: Schema,
    fitter: CrossFitter,
    out_of_fold: OutOfFold,
    development: Path,
) -> Card:
    plan, width = fitter.plan, sum(column.size or 1 for column in card.columns.values())
    most = min(REFERENCE_ROWS, REFERENCE_CELLS // width)
    names = [*card.columns, card.target.column]
    if schema.time and schema.time not in names:
        names.append(schema.time)
    rows = read_rows(development, sample(plan.rows, most, seed=0), names)
    time = period_column(card.columns, rows, schema.time)

    positions = plan.scored[sample(len(plan.scored), REFERENCE_ROWS, seed=0)]
    positions = positions[np.argsort(plan.validation_rows[positions])]
    times = None
    if time:
        times = read_rows(development, plan.validation_rows[positions], [time])[time].to_numpy()
    scored = ScoredRows(out_of_fold.predictions[0, positions], fitter.target[positions], times)
    return complete_card(card, graph, rows, scored, 1, schema.entity, time)
