"""Feather, which is Arrow's own file format."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from tabverdict.errors import InputError
from tabverdict.table.formats.parquet_files import stored_names
from tabverdict.table.raw import Batch, Source, batch_rows, positional_table


def open_feather(path: Path) -> Source:
    try:
        with pa.OSFile(bytes(path)) as file:
            table = pa.ipc.open_file(file).read_all()
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be read as Feather: {error}") from None
    names = stored_names(table.schema)

    def read(positions: Sequence[int]) -> Iterator[Batch]:
        wanted, step = [table[names[i]] for i in positions], batch_rows(len(positions))
        for start in range(0, len(table), step):
            cells = positional_table(wanted).slice(start, step)
            yield Batch(cells, np.arange(len(cells)) + start + 1)

    return Source(names, read, len(table), has_types=True)
