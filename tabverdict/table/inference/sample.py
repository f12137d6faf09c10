"""One pass over a table: a random sample of its rows, and a count of every label."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tabverdict.table.parsing.spelling import spell
from tabverdict.table.raw import Batch, distinct_cells, plain_array, text_array
from tabverdict.table.schema import MAX_CLASSES

_SAMPLE_CELLS = 1_000_000
_SAMPLE_BYTES = 2**25
_FEWEST_ROWS = 4_000
# Room for several spellings of each class.
_MOST_LABELS = 4 * MAX_CLASSES


@dataclass(frozen=True)
class Sample:
    batch: Batch
    total_rows: int
    labels: Counter[str] | None
    """How often each target cell occurs in the whole table; None if they are too varied."""


def draw_sample(batches: Iterable[Batch], target: str) -> Sample | None:
    """Every row draws a number, and the lowest draws stay. None if there are no rows."""
    random = np.random.default_rng(0)
    kept: Batch | None = None
    draws, bar = np.empty(0), 1.0
    labels: Counter[str] | None = Counter()
    total = skipped = 0
    for batch in batches:
        total, skipped = total + len(batch.rows), skipped + batch.skipped
        if labels is not None:
            labels = _with_counts(labels, plain_array(batch.cells[target]))
        fresh = random.random(len(batch.rows))
        cells, rows = batch.cells.filter(fresh < bar), batch.rows[fresh < bar]
        draws = np.concatenate([draws, fresh[fresh < bar]])
        if kept:
            cells, rows = _stacked(kept.cells, cells), np.concatenate([kept.rows, rows])
        affordable = _SAMPLE_BYTES * len(batch.rows) // max(batch.cells.nbytes, 1)
        size = max(min(_SAMPLE_CELLS // cells.num_columns, affordable), _FEWEST_ROWS)
        if len(draws) > 2 * size:
            bar = np.partition(draws, size)[size]
            cells, rows, draws = cells.filter(draws < bar), rows[draws < bar], draws[draws < bar]
        kept = Batch(cells, rows, skipped)
    return Sample(kept, total, labels) if kept and total else None


def _with_counts(labels: Counter[str], cells: pa.Array) -> Counter[str] | None:
    values, positions = distinct_cells(cells)
    if len(values) > _MOST_LABELS:
        return None
    for value, count in zip(values, np.bincount(positions).tolist(), strict=True):
        labels[spell(value)] += count
    return labels if len(labels) <= _MOST_LABELS else None


def _stacked(upper: pa.Table, lower: pa.Table) -> pa.Table:
    """A column whose type differs between batches becomes text."""
    columns = {}
    for name, first, second in zip(upper.column_names, upper.columns, lower.columns, strict=True):
        same = first.type == second.type
        chunks = first.chunks + second.chunks if same else [text_array(first), text_array(second)]
        columns[name] = pa.chunked_array(chunks, first.type if same else pa.string())
    return pa.table(columns)
