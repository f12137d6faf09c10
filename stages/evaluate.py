"""Compare the models on held-out development rows, and name the champion."""

import numpy as np

from tabverdict.calibration.threshold import needed_columns
from tabverdict.io.files import write_bytes, write_json, write_text
from tabverdict.io.parquet import read_rows
from tabverdict.io.workspace import Workspace
from tabverdict.models.records import ModelRecord, OutOfFold
from tabverdict.project.params import Params
from tabverdict.split.plan import Plan
from tabverdict.table.schema import read_schema
from tabverdict.verdict.costs import Profile
from tabverdict.verdict.judging import ModelResults, evaluate, tracked_metrics
from tabverdict.verdict.scoring import ScoredRows, judging_metric, take
from tabverdict.verdict.slices import make_slices, sliced_columns


def run(workspace: Workspace, params: Params) -> None:
    work = workspace.work
    schema, plan = read_schema(workspace.schema), Plan.load(work.plan)
    metric = judging_metric(params.verdict, params.decision, schema)
    scored = plan.validation_rows[plan.scored]
    columns = sorted({*needed_columns(schema, params.decision), *sliced_columns(schema)})
    in_file_order, positions = np.unique(scored, return_inverse=True)
    table = read_rows(work.development, in_file_order, columns).take(positions)
    groups = None if plan.groups is None else plan.groups[scored]
    times = None if plan.times is None else plan.times[scored]
    rows = ScoredRows.of(schema, params.decision, table, groups, times)

    models = work.contestants(params.models)
    anchors = ["constant", "linear", *(["incumbent"] if schema.column_with("incumbent") else [])]
    folders = models | {name: work.anchors / name for name in anchors}
    field = ModelResults(
        records={name: ModelRecord.load(folder) for name, folder in models.items()},
        costs=Profile.load(work.profile).costs,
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
    write_text(work.evaluation, evaluation.model_dump_json())
    write_json(workspace.metrics, tracked_metrics(evaluation))
