"""Fit preprocessing within each fold's training rows, and once more on all development rows."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tabverdict.cores import usable_cores
from tabverdict.features.folds import write_fold
from tabverdict.features.store import FINAL, fold_data
from tabverdict.io.files import atomic
from tabverdict.io.parquet import read_table
from tabverdict.io.workspace import Workspace
from tabverdict.progress import progress
from tabverdict.project.params import Params
from tabverdict.split.plan import Fold, Plan
from tabverdict.table.schema import read_schema


def run(workspace: Workspace, params: Params) -> None:
    work = workspace.work
    schema, plan = read_schema(workspace.schema), Plan.load(work.plan)
    cleared = json.loads(work.cleared_columns.read_bytes())
    labels = filter(None, [schema.target.column, schema.column_with("weight")])
    development = read_table(work.development, [*cleared, *labels]).combine_chunks()
    everything = Fold(np.arange(plan.rows), np.arange(0))
    folds = {FINAL: everything} | {str(number): fold for number, fold in enumerate(plan.folds)}

    with atomic(work.features) as folder:

        def write(name: str) -> None:
            files, settings = fold_data(folder, name), params.features
            write_fold(
                files, development, plan, folds[name], schema, cleared, settings, params.seed
            )

        with ThreadPoolExecutor(params.threads or usable_cores()) as pool:
            list(progress(pool.map(write, folds), "features", len(folds), "fold"))
