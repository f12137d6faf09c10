"""A *raw table* holds a file's cells as they were written: as text, or in their own types."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Ints
from tabverdict.errors import InputError
from tabverdict.table.parsing.spelling import spell

MAX_TEXT_BYTES = 2_000_000_000
"""In one column. Arrow's strings have 32-bit offsets."""
_BATCH_CELLS = 1_000_000
_MIXED = pa.struct({"cell as text": pa.string(), "was a number": pa.bool_()})

# This registers pandas' own types with Arrow. Without them, a file's periods are bare integers.
pa.array(pd.array([], "period[D]"))


@dataclass(frozen=True)
class Batch:
    cells: pa.Table
    rows: Ints
    """Each row's number as its user would find it: in a spreadsheet, the header is row 1."""
    skipped: int = 0
    """Rows left out because they hold no data: empty ones, repeated headers and totals."""


@dataclass(frozen=True)
class Source:
    """A table whose header has been read."""

    names: list[str]
    read: Callable[[Sequence[int]], Iterator[Batch]]
    """Batches of the columns at these positions."""
    expected_rows: int | None
    """About how many rows it has, where that is known without reading them."""
    has_types: bool = False
    """The file gives each column one type."""
    sheet: str | None = None


def batch_rows(width: int) -> int:
    return min(max(_BATCH_CELLS // max(width, 1), 4096), 65_536)


def read_ahead(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Parse the next table on another core while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, tables, None)
        while (table := coming.result()) is not None:
            coming = pool.submit(next, tables, None)
            yield table


def positional_table(columns: Sequence[Any]) -> pa.Table:
    return pa.table(list(columns), names=[str(i) for i in range(len(columns))])


def cells_array(cells: Sequence[object]) -> pa.Array:
    """Python values as one array. A mixture becomes text, so that no value is altered."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str} or kinds <= {int, float} or kinds == {Decimal}:
        with suppress(OverflowError, TypeError, pa.ArrowInvalid, UnicodeEncodeError):
            return pa.array(cells, None if kinds else pa.string())
    texts = pa.array([spell(cell).encode(errors="replace") for cell in cells], pa.string())
    numeric = {kind for kind in kinds if issubclass(kind, Real | Decimal | timedelta)}
    if not numeric or isinstance(texts, pa.ChunkedArray):
        return texts
    flags = pa.array([type(cell) in numeric for cell in cells])
    return pa.StructArray.from_arrays([texts, flags], fields=list(_MIXED))


def plain_array(cells: pa.Array | pa.ChunkedArray, decimal: str | None = None) -> pa.Array:
    """One array, without the encodings and the rare types that only storage cares about.

    Numbers among text are spelt with the `decimal` mark by which that text will be read.
    """
    kind = cells.type
    if kind in (pa.string(), pa.large_string()) and cells.nbytes > MAX_TEXT_BYTES:
        raise InputError(
            f"A column holds over {MAX_TEXT_BYTES:,} bytes of text. Shorten its cells."
        )
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if kind == _MIXED:
        texts, numeric = cells.flatten()
        return pc.if_else(numeric, pc.replace_substring(texts, ".", decimal or "."), texts)
    if isinstance(kind, pa.ExtensionType):
        return cells_array(cells.to_pandas().tolist())
    if pa.types.is_dictionary(kind):
        return plain_array(cells.dictionary_decode())
    if pa.types.is_null(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return cells.cast(pa.string())
    if pa.types.is_float16(kind):
        return cells.cast(pa.float64())
    if pa.types.is_timestamp(kind):
        return cells.cast(pa.timestamp("us", kind.tz), safe=False)
    if pa.types.is_duration(kind):
        return cells.cast(pa.duration("us"), safe=False)
    if pa.types.is_time64(kind):
        return cells.cast(pa.time64("us"), safe=False)
    return cells


def distinct_cells(cells: pa.Array) -> tuple[list[Any], Ints]:
    """The different values, and each cell's position among them."""
    try:
        encoded = pc.dictionary_encode(cells, null_encoding="encode")
    except pa.ArrowNotImplementedError:  # Lists and structs cannot be hashed.
        return cells.to_pylist(), pa.arange(0, len(cells)).to_numpy()
    values = encoded.dictionary
    quick = pa.types.is_string(values.type)
    try:
        listed = values.to_numpy(zero_copy_only=False).tolist() if quick else values.to_pylist()
    except (OverflowError, ValueError):  # A date outside the years that Python has.
        listed = values.cast(pa.string()).to_pylist()
    return listed, encoded.indices.to_numpy()


def text_array(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Every cell as a CSV file would hold it."""
    cells = plain_array(cells)
    if pa.types.is_string(cells.type) or pa.types.is_integer(cells.type):
        return cells.cast(pa.string())
    values, positions = distinct_cells(cells)
    return pa.array([spell(value) or None for value in values], pa.string()).take(positions)


def level_counts(table: pa.Table, name: str) -> dict[str, int]:
    """By level as it is spelt, with "" for missing."""
    counted = pc.value_counts(table[name])
    levels, counts = (counted.field(field).to_pylist() for field in ("values", "counts"))
    return dict(zip(levels, counts, strict=True))
