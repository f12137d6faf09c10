"""Fit preprocessing within each fold's training rows, and once more on all development rows."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tabverdict.cores import usable_cores
from tabverdict.errors import InputError
from tabverdict.features.folds import write_fold
from tabverdict.features.history import add_history, source_columns
from tabverdict.features.store import FINAL, fold_data
from tabverdict.features.training_rows import TrainingRows
from tabverdict.io.files import atomic
from tabverdict.io.parquet import read_table, write_table
from tabverdict.io.workspace import Workspace
from tabverdict.progress import progress
from tabverdict.project.params import Params
from tabverdict.split.plan import Fold, Plan
from tabverdict.table.schema import read_schema


def run(workspace: Workspace, params: Params) -> None:
    work = workspace.work
    schema, plan = read_schema(workspace.schema), Plan.load(work.plan)
    if json.loads(work.cleared_columns.read_bytes()) != list(schema.features):
        raise InputError("The audit has not cleared these columns. Run `dvc repro`.")
    development = read_table(work.development, source_columns(schema))
    training, validation = add_history(development.combine_chunks(), schema, plan, params.seed)

    everything = Fold(np.arange(plan.rows), np.arange(0))
    folds = {FINAL: everything} | {str(number): fold for number, fold in enumerate(plan.folds)}
    with atomic(work.features) as folder:

        def write(name: str) -> None:
            rows = TrainingRows(
                training, plan, folds[name].train, schema, schema.inputs, params.seed
            )
            write_fold(fold_data(folder, name), rows, validation, folds[name], params.features)

        with ThreadPoolExecutor(params.threads or usable_cores()) as pool:
            list(progress(pool.map(write, folds), "features", len(folds), "fold"))
        if schema.history:
            write_table(folder / work.with_history.name, validation)
