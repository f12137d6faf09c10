"""Read a table of any length into what a drift check needs, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from tabverdict.errors import InputError
from tabverdict.runtime.card import Card
from tabverdict.runtime.feeds import TEXTS, input_layout
from tabverdict.runtime.history import History, row_namer
from tabverdict.table.cell_errors import CellError, merged
from tabverdict.table.load import TypedBatch, open_table, raw_batches, read_batches
from tabverdict.table.names import folded, raw_names
from tabverdict.table.raw import Batch
from tabverdict.table.schema import ReadOptions

# More rows would lower a limit very little.
MOST_ROWS = 80_000
MOST_ROWS_WITH_TEXT = 10_000
MOST_CELLS = 10_000_000
SEED = 0


@dataclass(frozen=True)
class Sample:
    rows: int
    """In the whole table."""
    typed: pa.Table
    labelled: pa.Table | None
    """A sample of its own, since only a few of the rows may have a label yet."""
    absent: list[str]
    """Columns that the model needs and the table lacks. They are read as missing."""
    unused: list[str]
    errors: list[CellError]


class Reservoir:
    """A uniform sample of a stream: the rows that drew the smallest random keys."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._generator = np.random.default_rng(SEED)
        self._keys = np.empty(0)
        self._parts: list[pa.Table] = []
        self._cutoff = 1.0

    def add(self, table: pa.Table) -> None:
        keys = self._generator.random(len(table))
        kept = np.flatnonzero(keys <= self._cutoff)
        self._keys = np.concatenate([self._keys, keys[kept]])
        self._parts.append(table.take(kept))
        if len(self._keys) > 1.5 * self._size:
            self._parts = [self.table()]
            self._keys = np.sort(self._keys)[: self._size]
            self._cutoff = self._keys[-1]

    def __len__(self) -> int:
        return min(len(self._keys), self._size)

    def table(self) -> pa.Table:
        return pa.concat_tables(self._parts).take(np.argsort(self._keys)[: self._size])


def read_sample(
    path: Path, card: Card, options: ReadOptions, history: History | None = None
) -> Sample:
    needed, target = raw_names(card.row_columns), card.target
    source = open_table(path, options, needed, target.column, card.row_columns)
    offered = set(map(folded, source.names))
    present = [name for name in needed if folded(name) in offered]
    absent = [name for name in needed if folded(name) not in offered]
    columns = dict(card.row_columns)
    if has_labels := folded(target.column) in offered:
        columns[target.column] = card.target_column
    # With none of the columns this is the wrong table, and asking for them all says so.
    names = (present or needed) + ([target.column] if has_labels else [])

    layout = input_layout(card.columns)
    size = MOST_ROWS_WITH_TEXT if TEXTS in layout else MOST_ROWS
    size = min(size, MOST_CELLS // sum(map(len, layout.values())))
    everything, labelled = Reservoir(size), Reservoir(size)
    rows, errors = 0, list[CellError]()
    batches = _filled(raw_batches(source, names, path), absent)
    typed_batches = read_batches(batches, columns, options, target)
    for batch in _with_history(typed_batches, history, path) if history else typed_batches:
        rows += len(batch.typed)
        errors = merged(errors + batch.errors)
        everything.add(batch.typed)
        if has_labels:
            labelled.add(batch.typed.filter(~np.isnan(batch.typed[target.column].to_numpy())))
    if not rows:
        raise InputError(f"{path} has no rows to compare.")
    used = set(map(folded, names))
    return Sample(
        rows=rows,
        typed=everything.table(),
        labelled=labelled.table() if labelled else None,
        absent=absent,
        unused=[name for name in source.names if folded(name) not in used],
        errors=errors,
    )


def _with_history(
    batches: Iterator[TypedBatch], history: History, path: Path
) -> Iterator[TypedBatch]:
    """Rows within the history would all have the shortest lead, so they draw one as in training."""
    generator = np.random.default_rng(SEED + 1)  # The reservoir's keys must not decide the leads.
    for batch in batches:
        times = batch.typed[history.spec.time].to_numpy()
        drawn = times - generator.uniform(0, history.spec.horizon or 0, len(times))
        latest = np.where(times > history.end, history.end, drawn)
        typed = history.complete_table(batch.typed, row_namer(batch.raw, path), latest)
        yield replace(batch, typed=typed)


def _filled(batches: Iterator[Batch], absent: list[str]) -> Iterator[Batch]:
    for batch in batches:
        cells = batch.cells
        for name in absent:
            cells = cells.append_column(name, pa.nulls(len(cells), pa.string()))
        yield replace(batch, cells=cells)
