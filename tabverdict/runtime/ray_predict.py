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


def predict_file(model: Path, table: Path, **options: Any) -> None:
    connect()
    threads_for(1, 1)
    batch.predict_file(model, table, **options, remote=partial(_score_files, model, table))


@dataclass(frozen=True)
class _FileScorer:
    model: Path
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
def _opened(model: Path) -> Model:
    return Model.open(model, threads=1)


def _score_files(
    model: Path, table: Path, scorer: BatchScorer, source: Source, options: ReadOptions
) -> Iterator[pa.Table]:
    if not source.has_types:
        raise InputError(f"{table} is not Parquet, which --engine ray needs. Leave that out.")
    stored, model = open_parquet(table).names, model.absolute()
    wanted = [stored[i] for i in locate(scorer.names, source.names, table).values()]
    files = _FileScorer(model, scorer.keep, scorer.explain, options, table, wanted)
    items, rows = [], 0
    for file in parquet_files(table):
        call = partial(files.score, file.absolute(), partition_values(table, file), rows)
        items.append({"work": pickle.dumps(remote_call(call, [model, file.absolute()]))})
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
