"""Fit preprocessing within each fold's training rows, and once more on all development rows."""

from __future__ import annotations

import json
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from tabverdict.cores import usable_cores
from tabverdict.features.folds import write_fold
from tabverdict.features.store import FINAL, fold_files
from tabverdict.io import workspace
from tabverdict.io.files import atomic
from tabverdict.io.parquet import read_table
from tabverdict.progress import progress
from tabverdict.split.plan import Fold, Plan
from tabverdict.table.schema import read_schema

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params) -> None:
    schema, plan = read_schema(workspace.SCHEMA), Plan.load(workspace.PLAN)
    cleared = json.loads(workspace.CLEARED_COLUMNS.read_bytes())
    labels = filter(None, [schema.target.column, schema.column_with("weight")])
    development = read_table(workspace.DEVELOPMENT, [*cleared, *labels]).combine_chunks()
    everything = Fold(np.arange(plan.rows), np.arange(0))
    folds = {FINAL: everything} | {str(number): fold for number, fold in enumerate(plan.folds)}

    with atomic(workspace.FEATURES) as folder:

        def write(name: str) -> None:
            files, settings = fold_files(folder, name), params.features
            write_fold(
                files, development, plan, folds[name], schema, cleared, settings, params.seed
            )

        with ThreadPoolExecutor(params.threads or usable_cores()) as pool:
            list(progress(pool.map(write, folds), "features", len(folds), "fold"))
