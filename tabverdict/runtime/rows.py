"""Read single rows, given as mappings, into a graph's inputs without building a table."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from tabverdict.errors import InputError, suggest
from tabverdict.runtime.feeds import MAX_TEXT_LENGTH, Feeds, feed_dtype, input_layout
from tabverdict.table.names import folded, locate, raw_names
from tabverdict.table.parsing.cells import cell_reader
from tabverdict.table.schema import Column, ReadOptions

Row = Mapping[str, object]
Cells = list[list[Any]]
"""One row's typed values, by graph input."""
Step = Callable[[Any], Any]


class RowReader:
    def __init__(self, columns: Mapping[str, Column], options: ReadOptions) -> None:
        layout = input_layout(columns)
        self._names = raw_names(columns)
        self._dtypes = {feed: feed_dtype(feed) for feed in layout}
        self._readers = [
            [_reader(name, columns[name], options) for name in dict.fromkeys(names)]
            for names in layout.values()
        ]
        self._has_vectors = any(column.type == "vector" for column in columns.values())

    def read(self, row: Row) -> Cells:
        try:
            return [[read(pick(row)) for pick, read in readers] for readers in self._readers]
        except KeyError:
            keys = list(row.keys())
        except TypeError:
            if isinstance(row, Mapping):
                raise
            raise InputError(f"A row must be a dict, not a {type(row).__name__}.") from None
        # As in a file's header, letter case and spacing may differ.
        offered = set(map(folded, keys))
        if absent := next((name for name in self._names if folded(name) not in offered), None):
            others = set(map(str, keys)).difference(self._names)
            raise InputError(
                f"The row has no column {absent!r}.{suggest(absent, sorted(others))} "
                "Give each column, as null if its value is missing."
            )
        positions = locate(self._names, keys, "The row")
        return self.read({name: row[keys[position]] for name, position in positions.items()})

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


def _reader(name: str, column: Column, options: ReadOptions) -> tuple[Step, Step]:
    """How to pick the column's cell from a row, and how to type it."""
    pick = itemgetter(*(column.parts or [name]))
    read: Step = cell_reader(name, column, options)
    return pick, (lambda cell: read(cell)[:MAX_TEXT_LENGTH]) if column.type == "text" else read
