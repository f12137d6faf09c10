"""Take chosen rows from a Parquet file, holding only one row group of it at a time."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tabverdict.arrays import Ints
from tabverdict.io.files import atomic
from tabverdict.io.parquet import ROW_GROUP


def read_rows(path: Path, rows: Ints, columns: Sequence[str]) -> pa.Table:
    """`rows` must ascend."""
    with pq.ParquetFile(path) as file:
        return pa.concat_tables(_pieces(file, rows, columns)).combine_chunks()


def copy_rows(
    source: Path, destination: Path, rows: Ints | None = None, columns: Sequence[str] | None = None
) -> None:
    """`rows` must ascend. Whatever is not given is copied in full."""
    with pq.ParquetFile(source) as file, atomic(destination) as scratch:
        if columns is None and (rows is None or len(rows) == file.metadata.num_rows):
            shutil.copyfile(source, scratch)
            return
        schema = file.schema_arrow
        schema = pa.schema([schema.field(name) for name in columns or schema.names])
        strings = [field.name for field in schema if pa.types.is_string(field.type)]
        with pq.ParquetWriter(
            scratch, schema, use_dictionary=strings, write_statistics=False
        ) as writer:
            for piece in _pieces(file, rows, schema.names):
                writer.write_table(piece, ROW_GROUP)


def _pieces(file: pq.ParquetFile, rows: Ints | None, columns: Sequence[str]) -> Iterator[pa.Table]:
    start = 0
    for group in range(file.num_row_groups):
        end = start + file.metadata.row_group(group).num_rows
        wanted = None if rows is None else rows[slice(*np.searchsorted(rows, [start, end]))] - start
        if wanted is None or len(wanted):
            piece = file.read_row_group(group, list(columns)).select(list(columns))
            yield piece if wanted is None else piece.take(wanted)
        start = end
