"""Write a finished model: its file, its record and its calibrated held-out results."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx

from tabverdict import __version__
from tabverdict.arrays import sample
from tabverdict.calibration.cross_fitting import Finish, Finisher
from tabverdict.drift.reference import complete_card
from tabverdict.export.assembly import Member, assemble
from tabverdict.features.store import FINAL, fold_files
from tabverdict.io import workspace
from tabverdict.io.files import atomic, write_bytes
from tabverdict.io.row_files import read_rows
from tabverdict.models.records import GRAPH_FILE, LIGHTGBM_FILE, ModelRecord, OutOfFold
from tabverdict.runtime.card import CARD_KEY, LIGHTGBM_KEY, Card
from tabverdict.runtime.integrity import sealed
from tabverdict.table.schema import Schema

REFERENCE_ROWS, REFERENCE_CELLS = 50_000, 5_000_000


def write_model(
    folder: Path,
    record: ModelRecord,
    weights: dict[str, float],
    schema: Schema,
    finisher: Finisher,
    finish: Finish,
    out_of_fold: OutOfFold,
) -> None:
    """`weights` names the trained models that go into the file."""
    final = fold_files(workspace.FEATURES, FINAL)
    trained = [workspace.TRAINED / name for name in weights]
    members = [
        Member(onnx.load(path / GRAPH_FILE), ModelRecord.load(path).log_link, weight)
        for path, weight in zip(trained, weights.values(), strict=True)
    ]
    trees = record.family == "trees"
    model = assemble(onnx.load(final.preprocessing), final.layout, members, finish, trees)
    graph = model.SerializeToString()

    names = json.loads(workspace.CLEARED_COLUMNS.read_bytes())
    card = Card(
        name=record.name,
        target=schema.target,
        target_column=schema.columns[schema.target.column],
        read=schema.read,
        columns={name: schema.columns[name] for name in names},
        threshold=finish.threshold,
        coverage=finisher.calibration.coverage if finish.conformal else None,
        log_link=record.log_link,
        tree_sources=[feature.sources for feature in final.layout.features] if trees else [],
        provenance={
            "tabverdict": __version__,
            **{package: version(package) for package in ("lightgbm", "torch", "onnx")},
            "development_rows": str(finisher.plan.rows),
            "graph_sha256": hashlib.sha256(graph).hexdigest(),
        },
    )
    card = _with_reference(card, graph, schema, finisher, out_of_fold)
    model.metadata_props.add(key=CARD_KEY, value=card.model_dump_json())
    if trees:
        text = (trained[0] / LIGHTGBM_FILE).read_bytes()
        model.metadata_props.add(key=LIGHTGBM_KEY, value=text.decode())

    content = sealed(model.SerializeToString())
    finished = {
        "calibration": "conformal intervals" if finish.conformal else finish.calibrator.name,
        "threshold": finish.threshold,
        "sha256": hashlib.sha256(content).hexdigest(),
    }
    with atomic(folder) as scratch:
        record.model_copy(update=finished).save(scratch)
        out_of_fold.save(scratch)
    write_bytes(workspace.model_file(record.name), content)


def _with_reference(
    card: Card, graph: bytes, schema: Schema, finisher: Finisher, out_of_fold: OutOfFold
) -> Card:
    plan, width = finisher.plan, sum(column.size or 1 for column in card.columns.values())
    most = min(REFERENCE_ROWS, REFERENCE_CELLS // width)
    positions = plan.scored[sample(len(plan.scored), most, seed=0)]
    positions = positions[np.argsort(plan.validation_rows[positions])]
    rows = read_rows(workspace.DEVELOPMENT, plan.validation_rows[positions], list(card.columns))
    predictions, target = out_of_fold.predictions[0, positions], finisher.target[positions]
    return complete_card(card, graph, rows, predictions, target, 1, schema.entity, schema.time)
