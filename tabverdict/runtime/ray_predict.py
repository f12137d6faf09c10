"""`tabverdict predict --engine ray`: score a folder's Parquet files through Ray Data."""

import logging
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import ray.data

from tabverdict.errors import InputError
from tabverdict.runtime import batch
from tabverdict.runtime.batch import BatchScorer
from tabverdict.runtime.history import History, table_options
from tabverdict.runtime.model import Model
from tabverdict.table.formats.parquet_files import (
    file_batches,
    open_parquet,
    parquet_files,
    partition_values,
)
from tabverdict.table.names import locate
from tabverdict.table.raw import Batch, Source
from tabverdict.table.schema import ReadOptions
from tabverdict.training.ray.cluster import connect, short_errors, threads_for
from tabverdict.training.ray.remote_call import remote_call


def predict_file(
    model: Path,
    table: Path,
    settings: Sequence[str] = (),
    history: Path | None = None,
    **options: Any,
) -> None:
    connect()
    threads_for(1, 1)
    files = _ModelFiles(model.absolute(), history and history.absolute(), tuple(settings))
    remote = partial(_score_files, files, table)
    batch.predict_file(model, table, **options, settings=settings, history=history, remote=remote)


@dataclass(frozen=True)
class _ModelFiles:
    """What each worker opens for itself, once."""

    model: Path
    history: Path | None
    settings: tuple[str, ...]


@dataclass(frozen=True)
class _FileScorer:
    model: _ModelFiles
    keep: Sequence[str]
    explain: int
    options: ReadOptions
    table: Path
    """As the user named it, for messages."""
    stored_names: list[str]

    def score(self, file: Path, constants: dict[str, str | None], done: int) -> Iterator[pa.Table]:
        """In the local engine's batches, so that an error reads the same."""
        scorer = BatchScorer(_opened(self.model), self.keep, self.explain)
        for part in file_batches(file, self.stored_names, constants, done):
            named = Batch(part.cells.rename_columns(scorer.names), part.rows)
            yield scorer.score(named, self.options, self.table)


@cache
def _opened(files: _ModelFiles) -> Model:
    model = Model.open(files.model, threads=1)
    _, options = table_options(model.card, files.settings)
    model.history = History.from_file(model.card, files.history, options)
    return model


def _score_files(
    model: _ModelFiles, table: Path, scorer: BatchScorer, source: Source, options: ReadOptions
) -> Iterator[pa.Table]:
    if not source.has_types:
        raise InputError(f"{table} is not Parquet, which --engine ray needs. Leave that out.")
    stored, needed = open_parquet(table).names, [model.model]
    if model.history and scorer.model.history:
        needed += parquet_files(model.history) if model.history.is_dir() else [model.history]
    wanted = [stored[i] for i in locate(scorer.names, source.names, table).values()]
    files = _FileScorer(model, scorer.keep, scorer.explain, options, table, wanted)
    items, rows = [], 0
    for file in parquet_files(table):
        call = partial(files.score, file.absolute(), partition_values(table, file), rows)
        items.append({"work": pickle.dumps(remote_call(call, [*needed, file.absolute()]))})
        rows += pq.read_metadata(file).num_rows

    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    outcomes = ray.data.from_items(items, override_num_blocks=len(items)).flat_map(_outcomes)
    with short_errors():
        for item in outcomes.iter_rows():
            if isinstance(outcome := pickle.loads(item["outcome"]), InputError):
                raise outcome
            rows -= len(outcome)
            yield outcome
    if rows:
        raise InputError(f"{table} changed while it was scored. Run the command again.")


def _outcomes(item: dict[str, bytes]) -> Iterator[dict[str, bytes]]:
    """Tables travel as bytes, since Ray Data would unify the types of --keep columns.

    An error travels in line with them, so the first in the table is the one reported.
    """
    try:
        for scored in pickle.loads(item["work"])():
            yield {"outcome": pickle.dumps(scored)}
    except InputError as error:
        yield {"outcome": pickle.dumps(error)}
