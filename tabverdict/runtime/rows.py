"""Read single rows, given as mappings, into a graph's inputs without building a table."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from tabverdict.errors import InputError, suggest
from tabverdict.runtime.feeds import Feeds, feed_dtype, input_layout
from tabverdict.table.cell_errors import Unreadable, shown
from tabverdict.table.column_types import Reader
from tabverdict.table.names import folded, locate, raw_names
from tabverdict.table.parsing.spelling import spell
from tabverdict.table.schema import ColumnSpec, ReadOptions

Row = Mapping[str, object]
Cells = list[list[Any]]
"""One row's typed values, by graph input."""


class RowReader:
    def __init__(
        self, columns: Mapping[str, ColumnSpec], options: ReadOptions, from_json: bool = False
    ) -> None:
        """With `from_json`, a value of the wrong JSON type is refused."""
        layout = input_layout(columns)
        self._names = raw_names(columns)
        self._dtypes = {feed: feed_dtype(feed) for feed in layout}
        self._readers = [
            [
                (
                    itemgetter(*(columns[name].parts or [name])),
                    cell_reader(name, columns[name], options, from_json),
                )
                for name in dict.fromkeys(names)
            ]
            for names in layout.values()
        ]
        self._has_vectors = any(column.size for column in columns.values())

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


def cell_reader(
    name: str, column: ColumnSpec, options: ReadOptions, from_json: bool = False
) -> Reader:
    """From one raw cell to the graph's input, or an InputError that names the column."""
    read = column.handler.input_reader(options)
    refused = column.handler.json_refused if from_json else ()

    def read_named(cell: object) -> Any:
        try:
            if type(cell) in refused:
                raise Unreadable(f"not a {column.type}")
            return read(cell)
        except Unreadable as problem:
            raise InputError(f"column {name!r} holds {shown(spell(cell))}: {problem}") from None

    return read_named
