"""The Parquet files that stages hand to each other."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tabverdict.arrays import Ints
from tabverdict.io.files import atomic

ROW_GROUP = 65_536
STRING_TYPES = (pa.string(), pa.large_string())


def read_table(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path) as file:
        if columns is None:
            return file.read()
        # Parquet takes "a" to mean "a.b" as well, so select again by exact name.
        return file.read(list(columns)).select(list(columns))


def read_tables(paths: Sequence[Path], columns: Sequence[str]) -> pa.Table:
    """One after the other."""
    return pa.concat_tables(read_table(path, columns) for path in paths).combine_chunks()


def write_table(path: Path, table: pa.Table) -> None:
    # Numbers seldom repeat enough to repay the time that building their dictionary takes.
    strings = [field.name for field in table.schema if field.type in STRING_TYPES]
    with atomic(path) as scratch:
        pq.write_table(
            table, scratch, row_group_size=ROW_GROUP, use_dictionary=strings, write_statistics=False
        )


def read_rows(path: Path, rows: Ints, columns: Sequence[str]) -> pa.Table:
    """`rows` must ascend. Only one row group is held at a time."""
    with pq.ParquetFile(path) as file:
        return pa.concat_tables(row_groups(file, rows, columns)).combine_chunks()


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
            for piece in row_groups(file, rows, schema.names):
                writer.write_table(piece, ROW_GROUP)


def row_groups(
    file: pq.ParquetFile, rows: Ints | None, columns: Sequence[str]
) -> Iterator[pa.Table]:
    """The part of `rows` in each row group that holds any."""
    start = 0
    for group in range(file.num_row_groups):
        end = start + file.metadata.row_group(group).num_rows
        wanted = None if rows is None else rows[slice(*np.searchsorted(rows, [start, end]))] - start
        if wanted is None or len(wanted):
            # Arrow's threads do not survive the fork of a training worker.
            piece = file.read_row_group(group, list(columns), use_threads=False)
            piece = piece.select(list(columns))
            yield piece if wanted is None or len(wanted) == len(piece) else piece.take(wanted)
        start = end
