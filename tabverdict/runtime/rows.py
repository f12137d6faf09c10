"""Read single rows, given as mappings, into a graph's inputs without building a table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tabverdict.errors import InputError, suggest
from tabverdict.runtime.feeds import MAX_TEXT_LENGTH, Feeds, feed_dtype, input_layout
from tabverdict.table.coerce import cell_reader
from tabverdict.table.schema import Column, ReadOptions

Row = Mapping[str, object]
Cells = list[list[Any]]
"""One row's typed values, by graph input."""


class RowReader:
    def __init__(self, columns: Mapping[str, Column], options: ReadOptions) -> None:
        layout = input_layout(columns)
        self._columns = columns
        self._dtypes = {feed: feed_dtype(feed) for feed in layout}
        self._readers = [
            [(name, _reader(name, columns[name], options)) for name in dict.fromkeys(names)]
            for names in layout.values()
        ]
        self._has_vectors = any(column.type == "vector" for column in columns.values())

    def read(self, row: Row) -> Cells:
        try:
            return [[read(row[name]) for name, read in readers] for readers in self._readers]
        except KeyError:
            name = next(name for name in self._columns if name not in row)
            raise InputError(
                f"The row has no column {name!r}.{suggest(name, map(str, row))} "
                "Give a null value where it is missing."
            ) from None

    def pack_one(self, cells: Cells) -> Feeds:
        if self._has_vectors:
            return self.pack([cells])
        feeds = {}
        for (feed, dtype), values in zip(self._dtypes.items(), cells, strict=True):
            feeds[feed] = np.array(values, dtype, ndmin=2)
        return feeds

    def pack(self, rows: Sequence[Cells]) -> Feeds:
        feeds = {}
        for index, (feed, dtype) in enumerate(self._dtypes.items()):
            values: list[Any] = [cells[index] for cells in rows]
            if self._has_vectors and dtype.kind == "f":
                values = [np.hstack(numbers) for numbers in values]
            feeds[feed] = np.array(values, dtype)
        return feeds


def _reader(name: str, column: Column, options: ReadOptions) -> Callable[[object], Any]:
    read: Callable[[object], Any] = cell_reader(name, column, options)
    return (lambda cell: read(cell)[:MAX_TEXT_LENGTH]) if column.type == "text" else read
