"""The Parquet files that stages hand to each other."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tabverdict.io.files import atomic

ROW_GROUP = 65_536
STRING_TYPES = (pa.string(), pa.large_string())


def read_table(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path) as file:
        if columns is None:
            return file.read()
        # Parquet takes "a" to mean "a.b" as well, so select again by exact name.
        return file.read(list(columns)).select(list(columns))


def write_table(path: Path, table: pa.Table) -> None:
    # Numbers seldom repeat enough to repay the time that building their dictionary takes.
    strings = [field.name for field in table.schema if field.type in STRING_TYPES]
    with atomic(path) as scratch:
        pq.write_table(
            table, scratch, row_group_size=ROW_GROUP, use_dictionary=strings, write_statistics=False
        )
