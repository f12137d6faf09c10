"""Find rows that are duplicates of each other in every column that a model sees."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Array, Ints
from tabverdict.split.columns import ColumnReader, value_codes

# Equal rows that chance would produce this often are different cases that look alike. They
# will recur in production too, so keeping them together would understate every model.
CHANCE_DUPLICATES = 0.05
ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def duplicate_codes(column: ColumnReader, names: Sequence[str], rows: int) -> Ints | None:
    """For each row, the first row that it duplicates, or itself. None if all rows differ."""
    hashes = np.zeros(rows, np.uint64)
    for number, name in enumerate(names, start=1):
        for bits in _bits(column(name)):
            hashes = (hashes ^ bits) * ODD_MULTIPLIER
            hashes ^= hashes >> np.uint64(32)
        # Most tables show within a few columns that all rows differ.
        if number.bit_count() == 1 and np.diff(np.sort(hashes)).all():
            return None
    _, first_rows, codes, sizes = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    repeated = np.flatnonzero(sizes > 1)
    duplicated = np.zeros(len(sizes), bool)
    duplicated[repeated] = (
        _expected_by_chance(column, names, first_rows[repeated]) < CHANCE_DUPLICATES
    )
    return (
        np.where(duplicated[codes], first_rows[codes], np.arange(rows))
        if duplicated.any()
        else None
    )


def _bits(values: pa.ChunkedArray) -> Array:
    """[1 or a vector's length, rows] integers that are equal where the values are."""
    if pa.types.is_fixed_size_list(values.type):
        return pc.list_flatten(values).to_numpy().reshape(len(values), -1).view(np.uint32).T
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy()
        return np.where(np.isnan(numbers), np.nan, numbers + 0.0).view(np.uint64)[None]
    return value_codes(values).astype(np.uint64)[None]


def _expected_by_chance(column: ColumnReader, names: Sequence[str], rows: Ints) -> Array:
    """How many other rows would equal each of these, if the columns were independent."""
    expected = np.ones(len(rows))
    for number, name in enumerate(names):
        if (expected < CHANCE_DUPLICATES).all() and number > 0:
            break
        bits = _bits(column(name))[0]
        codes = value_codes(pa.chunked_array([np.ascontiguousarray(bits)]))
        others = np.bincount(codes)[codes[rows]] - 1
        expected *= others / len(codes) if number else others
    return expected
