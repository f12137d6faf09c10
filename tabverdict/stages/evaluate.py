"""Compare the models on held-out development rows, and name the champion."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tabverdict.calibration.threshold import needed_columns
from tabverdict.io import workspace
from tabverdict.io.files import write_bytes, write_json, write_text
from tabverdict.io.row_files import read_rows
from tabverdict.models.records import ModelRecord, OutOfFold
from tabverdict.split.plan import Plan
from tabverdict.table.schema import read_schema
from tabverdict.verdict.candidates import candidate_folders
from tabverdict.verdict.costs import Profile
from tabverdict.verdict.judging import ModelResults, evaluate, tracked_metrics
from tabverdict.verdict.scoring import ScoredRows, judging_metric, take
from tabverdict.verdict.slices import make_slices, sliced_columns

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params) -> None:
    schema, plan = read_schema(workspace.SCHEMA), Plan.load(workspace.PLAN)
    metric = judging_metric(params.verdict, params.decision, schema)
    scored = plan.validation_rows[plan.scored]
    columns = sorted({*needed_columns(schema, params.decision), *sliced_columns(schema)})
    in_file_order, positions = np.unique(scored, return_inverse=True)
    table = read_rows(workspace.DEVELOPMENT, in_file_order, columns).take(positions)
    groups = None if plan.groups is None else plan.groups[scored]
    times = None if plan.times is None else plan.times[scored]
    rows = ScoredRows.of(schema, params.decision, table, groups, times)

    models = candidate_folders(params.roster)
    anchors = ["constant", "linear", *(["incumbent"] if schema.column_with("incumbent") else [])]
    folders = models | {name: workspace.ANCHORS / name for name in anchors}
    field = ModelResults(
        records={name: ModelRecord.load(folder) for name, folder in models.items()},
        costs=Profile.load(workspace.PROFILE).costs,
        references=anchors,
        load=lambda name: take(OutOfFold.load(folders[name]), plan.scored),
    )
    evaluation = evaluate(
        rows,
        field,
        make_slices(schema, table),
        metric,
        params.verdict,
        params.decision,
        params.seed,
    )

    champion = workspace.model_file(evaluation.ruling.champion)
    write_bytes(workspace.model_file("champion"), champion.read_bytes())
    write_text(workspace.EVALUATION, evaluation.model_dump_json())
    write_json(workspace.METRICS, tracked_metrics(evaluation))
