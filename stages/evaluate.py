"""Compare the models out of fold, and name the champion."""

from dataclasses import replace

import numpy as np

from tabverdict.calibration.threshold import needed_columns
from tabverdict.features.history import validation_leads
from tabverdict.io.files import write_bytes, write_json, write_text
from tabverdict.io.parquet import read_rows
from tabverdict.io.workspace import Workspace
from tabverdict.models.records import ModelRecord, OutOfFold
from tabverdict.project.params import Params
from tabverdict.split.plan import Plan
from tabverdict.table.schema import read_schema
from tabverdict.verdict.costs import Profile
from tabverdict.verdict.judging import NAIVE, TREE_BLEND, ModelResults, evaluate, tracked_metrics
from tabverdict.verdict.scoring import ScoredRows, judging_metric, take
from tabverdict.verdict.slices import make_slices, sliced_columns


def run(workspace: Workspace, params: Params) -> None:
    work = workspace.work
    schema, plan = read_schema(workspace.schema), Plan.load(work.plan)
    metric = judging_metric(params.verdict, params.decision, schema)
    scored = plan.validation_rows[plan.scored]
    incumbent = schema.column_with("incumbent")
    columns = {*needed_columns(schema, params.decision), *sliced_columns(schema), incumbent}
    in_file_order, positions = np.unique(scored, return_inverse=True)
    table = read_rows(work.development, in_file_order, sorted(filter(None, columns))).take(
        positions
    )
    groups = None if plan.groups is None else plan.groups[scored]
    rows = ScoredRows.of(schema, params.decision, table, groups)
    if plan.times is not None:
        periods = np.zeros(len(plan.validation_rows), np.intp)
        for number, fold in enumerate(plan.cross_fitting):
            periods[fold.validation] = number
        rows = replace(rows, times=plan.times[scored], periods=periods[plan.scored])
    if (leads := validation_leads(schema, plan)) is not None:
        rows = replace(rows, leads=leads[plan.scored])

    models = work.contestants(params.models)
    folders = models | {x.name: x for x in work.anchors.iterdir()} | {TREE_BLEND: work.tree_blend}
    results = ModelResults(
        records={name: ModelRecord.load(folder) for name, folder in models.items()},
        costs=Profile.load(work.profile).costs,
        references=[name for name in ("constant", "linear", NAIVE) if name in folders],
        load=lambda name: take(OutOfFold.load(folders[name]), plan.scored),
        incumbent_rows=np.flatnonzero(~np.isnan(table[incumbent])) if incumbent else None,
        has_tree_blend=work.tree_blend.exists(),
    )
    slices = make_slices(schema, table)
    evaluation = evaluate(
        rows, results, slices, metric, params.verdict, params.decision, params.seed
    )

    champion = workspace.model_file(evaluation.ruling.champion)
    write_bytes(workspace.model_file("champion"), champion.read_bytes())
    write_text(work.evaluation, evaluation.model_dump_json())
    write_json(workspace.metrics, tracked_metrics(evaluation))
