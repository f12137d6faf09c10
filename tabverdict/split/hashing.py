"""Hash a table's cells, so that a row is known again in a later version of the table."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Array, Ints
from tabverdict.split.columns import ColumnReader
from tabverdict.table.schema import Schema

MISSING = 0
# These read the same as numbers, so a change of type between the two keeps their hashes.
WHOLE_NUMBER = r"^(0|-?[1-9][0-9]{0,14})$"


def column_hashes(column: ColumnReader, schema: Schema, name: str) -> Array:
    values, classes = column(name), schema.task.classes
    if name == schema.target.column and classes and pa.types.is_floating(values.type):
        # By label, since a class's code changes with the schema.
        labels = _hashes(pa.chunked_array([[str(label) for label in classes]]))
        return labels.take(np.nan_to_num(values.to_numpy()).astype(np.intp), mode="clip")
    return _hashes(values)


def band_hashes(
    column: ColumnReader, schema: Schema, bands: Sequence[Sequence[str]], rows: int
) -> Array:
    """[bands, rows]. A band is a few columns; those that the schema has lost are passed over."""
    hashes = np.zeros((len(bands), rows), np.uint32)
    for number, band in enumerate(bands):
        columns = (column_hashes(column, schema, x) for x in band if x in schema.columns)
        hashes[number] = combine(columns, rows)
    return hashes


def combine(parts: Iterable[Array | int], rows: int) -> Array:
    """One 64-bit hash for each row."""
    total = np.zeros(rows, np.uint64)
    for part in parts:
        total = pd.util.hash_array(total + np.asarray(part).astype(np.uint64) + np.uint64(1))
    return total


def numbered(keys: Array) -> Array:
    """Distinct keys: the n-th occurrence of each is hashed with n."""
    if np.diff(np.sort(keys)).all():  # The usual case, and far quicker to find out.
        return combine([keys, 0], len(keys))
    return combine([keys, pd.Series(keys).groupby(keys, sort=False).cumcount().values], len(keys))


def positions(keys: Array, among: Array) -> Ints:
    """Where each key first occurs in `among`, or -1."""
    return pc.index_in(keys, pa.array(among)).fill_null(-1).to_numpy()


def _hashes(values: pa.ChunkedArray) -> Array:
    if pa.types.is_fixed_size_list(values.type):
        bits = pc.list_flatten(values).to_numpy().reshape(len(values), -1).view(np.uint32)
        return pd.util.hash_array(bits.sum(axis=1, dtype=np.uint64))
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy().astype(np.float64) + 0.0
        return np.where(np.isnan(numbers), MISSING, combine([numbers.view(np.uint64)], len(values)))
    encoded = pc.dictionary_encode(values.cast(pa.large_string())).combine_chunks()
    levels = encoded.dictionary
    hashes = pd.util.hash_array(levels.to_numpy(zero_copy_only=False), categorize=False)
    whole = pc.match_substring_regex(levels, WHOLE_NUMBER)
    numbers = pa.chunked_array([levels.filter(whole).cast(pa.float64())])
    hashes[whole.to_numpy(zero_copy_only=False)] = _hashes(numbers)
    hashes[pc.equal(levels, "").to_numpy(zero_copy_only=False)] = MISSING
    return hashes[encoded.indices.to_numpy()]
