"""Find the table within a grid of cells: under any title, and without empty rows or totals."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Bools
from tabverdict.table.names import clean_name, folded
from tabverdict.table.parsing.numerals import with_mark
from tabverdict.table.parsing.spelling import spell
from tabverdict.table.raw import (
    Batch,
    batch_rows,
    cells_array,
    plain_array,
    positional_table,
    text_array,
)

HEAD_ROWS = 100
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
Row = Sequence[object]


@dataclass(frozen=True)
class Header:
    cells: list[str]
    """The header as written; empty when the table has none."""
    rows: int
    """How many rows lie above the data."""
    matches: int
    """How many of the expected names it holds."""

    @property
    def names(self) -> list[str]:
        return [clean_name(cell) or f"Unnamed: {i}" for i, cell in enumerate(self.cells)]


def filled(row: Row) -> int:
    return sum(1 for cell in row if spell(cell).strip())


def find_header(head: Sequence[Row], expected: Collection[str], named: bool) -> Header:
    """The first of the wide rows that holds the most expected names.

    With `named`, the user has given the names, so a header is believed only if it has most.
    """
    counts = [filled(row) for row in head]
    usual = float(np.median([count for count in counts if count] or [0]))
    wanted = set(map(folded, expected))
    matches = {
        i: len(wanted.intersection(folded(spell(cell)) for cell in row))
        for i, row in enumerate(head)
        if counts[i] and counts[i] >= 0.6 * usual
    }
    best = max(matches, key=matches.__getitem__, default=None)
    if best is None or (named and 2 * matches[best] <= len(wanted)):
        return Header([], 0, 0)
    # A name that the user got wrong may be some cell's value, in a row that is plainly data.
    if not named and any(map(_is_number, head[best])) and len(wanted) == 1:
        above = (i for i in matches if i < best and counts[i] >= counts[best])
        best = next((i for i in above if not any(map(_is_number, head[i]))), best)
    # A row of group names, or a line such as "Target, churn", may lie above the real header.
    for i in range(best + 1, len(head)):
        if (
            matches.get(i) == matches[best]
            and counts[i] > counts[best] + 1
            and counts[best] < usual
        ):
            best = i
            break
    return Header([spell(cell) for cell in head[best]], best + 1, matches[best])


def _is_number(cell: object) -> bool:
    return with_mark(spell(cell).strip(), ".") is not None


def row_tables(rows: Iterable[Row], width: int) -> Iterator[pa.Table]:
    """Rows of Python values, each `width` long, as raw tables."""
    rows = iter(rows)
    while block := list(islice(rows, batch_rows(width) // 4)):
        yield positional_table([cells_array(column) for column in zip(*block, strict=True)])


def data_batches(
    tables: Iterable[pa.Table], header: Header, positions: Sequence[int], keep_bare: bool = False
) -> Iterator[Batch]:
    """Number the rows below the header, and leave out those that hold no data.

    With `keep_bare`, a row of empty strings is data, and only one of nulls is an empty line.
    """
    next_row, skipped = header.rows + 1, 0
    held: Batch | None = None  # Only the last row of all can be a total.
    for table in tables:
        rows = np.arange(next_row, next_row + len(table))
        next_row += len(table)
        unwanted = blank_rows(table)
        if keep_bare:
            unwanted &= table[0].is_null().to_numpy()
        if table.num_columns > 1:
            unwanted |= _rows_reading(table, header.cells)
        if unwanted.any():
            skipped += int(unwanted.sum())
            table, rows = table.filter(~unwanted), rows[~unwanted]
        if len(table):
            if held:
                yield Batch(held.cells.select(positions), held.rows)
            held = Batch(table, rows)
    if held:
        kept = len(held.rows) - _ends_in_totals(held.cells)
        skipped += len(held.rows) - kept
        yield Batch(held.cells.select(positions)[:kept], held.rows[:kept], skipped)


def blank_rows(table: pa.Table) -> Bools:
    return _rows_reading(table, [""] * table.num_columns)


def _rows_reading(table: pa.Table, texts: Sequence[str]) -> Bools:
    """Rows that hold just these texts. Nearly all are ruled out by their first cell."""
    found = np.arange(len(table) if texts else 0)
    for cells, text in zip(table.columns, texts, strict=False):
        if not len(found):
            break
        if len(found) < len(table):
            cells = cells.take(found)
        cells = plain_array(cells)
        if not pa.types.is_string(cells.type) and text:
            return np.zeros(len(table), bool)
        if pa.types.is_string(cells.type):
            same = pc.equal(pc.utf8_trim_whitespace(cells), text.strip()).fill_null(not text)
        else:
            same = cells.is_null()
        found = found[same.to_numpy(zero_copy_only=False)]
    mask = np.zeros(len(table), bool)
    mask[found] = True
    return mask


def _ends_in_totals(table: pa.Table) -> bool:
    """The last row says "Total", which no other row does, and otherwise holds only figures."""
    last = [spell(plain_array(cells[-1:])[0].as_py()).strip() for cells in table.columns]
    words = [i for i, text in enumerate(last) if re.search(r"[^\W\deE]", text)]
    if len(table) < 3 or len(words) != 1 or any(last[: words[0]]):
        return False
    word = last[words[0]]
    if not _TOTAL.fullmatch(word) or not any(last[words[0] + 1 :]):
        return False
    return pc.sum(pc.match_substring(text_array(table[words[0]]), word)).as_py() == 1
