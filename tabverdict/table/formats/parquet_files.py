"""A Parquet file, or a folder of them in which `key=value` subfolders are columns."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tabverdict.errors import InputError
from tabverdict.table.raw import Batch, Source, batch_rows, positional_table

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_BATCH_BYTES = 2**25
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def parquet_files(path: Path) -> list[Path]:
    """In the order of their rows, part-2 before part-10, without writers' notes like _SUCCESS."""
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in path.rglob("*")
        if file.is_file()
        and file.suffix.lower() in ("", ".parquet", ".parq", ".pq")
        and not any(re.match(r"\.|_[^=]*$", part) for part in file.relative_to(path).parts)
    ]
    if not files:
        raise InputError(f"{path} is a folder without Parquet files. Name the table's file.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def partition_values(folder: Path, file: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in file.relative_to(folder).parts[:-1] if "=" in part)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def stored_names(schema: pa.Schema) -> list[str]:
    return [name for name in schema.names if not _PANDAS_INDEX.fullmatch(name)]


def open_parquet(path: Path) -> Source:
    files = parquet_files(path)
    names: list[str] = []
    count = 0
    for file in files:
        with _opened(file) as parquet:
            own = stored_names(parquet.schema_arrow)
            own += [key for key in partition_values(path, file) if key not in own]
            count += parquet.metadata.num_rows
        names = names or own
        if odd := set(names) ^ set(own):
            raise InputError(f"{file} and {files[0]} differ: only one has the column {min(odd)!r}.")

    def read(positions: Sequence[int]) -> Iterator[Batch]:
        wanted, done = [names[i] for i in positions], 0
        for file in files:
            for batch in file_batches(file, wanted, partition_values(path, file), done):
                yield batch
                done += len(batch.rows)

    return Source(names, read, count, has_types=True)


def file_batches(
    file: Path, wanted: list[str], constants: dict[str, str | None], done: int
) -> Iterator[Batch]:
    with _opened(file) as parquet:
        stored = set(parquet.schema_arrow.names)
        scalars = {name: pa.scalar(value, pa.string()) for name, value in constants.items()}
        columns = [name for name in wanted if name in stored]
        rows = min(batch_rows(len(wanted)), _rows_in_a_batch(parquet.metadata))
        for cells in _sliced(parquet.iter_batches(rows, columns=columns)):
            arrays = [
                cells[name] if name in stored else pa.repeat(scalars[name], len(cells))
                for name in wanted
            ]
            yield Batch(positional_table(arrays), np.arange(done + 1, done + len(cells) + 1))
            done += len(cells)


def _sliced(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Texts that repeat are stored once, so a batch can be far larger than the file suggests."""
    for cells in batches:
        step = max(len(cells) // (1 + cells.nbytes // (8 * _BATCH_BYTES)), 1)
        for start in range(0, len(cells), step):
            yield cells.slice(start, step)


def _rows_in_a_batch(metadata: pq.FileMetaData) -> int:
    """Fewer where rows hold long texts or vectors."""
    size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    return max(_BATCH_BYTES * metadata.num_rows // max(size, 1), 256)


@contextmanager
def _opened(file: Path) -> Iterator[pq.ParquetFile]:
    try:
        # Without a buffer size, Arrow holds a whole row group's bytes, however large.
        with (
            pa.OSFile(bytes(file)) as stream,
            pq.ParquetFile(stream, buffer_size=2**18, pre_buffer=False) as parquet,
        ):
            yield parquet
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} cannot be read as Parquet: {error}") from None
