"""Single columns of a typed table: read one, and tell which of its values are equal."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tabverdict.arrays import Bools, Ints

ColumnReader = Callable[[str], pa.ChunkedArray]


def column_reader(path: Path) -> ColumnReader:
    # A wide file's footer takes longer to parse than one of its columns takes to read.
    metadata = pq.read_metadata(path)

    def read(name: str) -> pa.ChunkedArray:
        with pq.ParquetFile(path, metadata=metadata) as file:
            return file.read([name])[name]

    return read


def is_missing(values: pa.ChunkedArray) -> Bools:
    if pa.types.is_fixed_size_list(values.type):
        values = pc.list_element(values, 0)
    blank = pc.is_nan(values) if pa.types.is_floating(values.type) else pc.equal(values, "")
    return blank.to_numpy()


def value_codes(values: pa.ChunkedArray) -> Ints:
    """Equal values share a code. Codes count up from 0 in the order of first appearance."""
    encoded = pc.dictionary_encode(values)
    return pa.chunked_array([chunk.indices for chunk in encoded.chunks], pa.int32()).to_numpy()


def entity_codes(values: pa.ChunkedArray) -> Ints:
    """A row whose entity is missing is an entity of its own."""
    codes = value_codes(values).copy()
    missing = np.flatnonzero(is_missing(values))
    codes[missing[1:]] = codes.max(initial=0) + np.arange(1, len(missing))
    return codes
