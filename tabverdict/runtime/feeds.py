"""Pack a typed table into a graph's inputs. Training and serving both come through here."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Array
from tabverdict.table.column_types import CATEGORIES as CATEGORIES
from tabverdict.table.column_types import MAX_TEXT_LENGTH as MAX_TEXT_LENGTH
from tabverdict.table.column_types import NUMBERS as NUMBERS
from tabverdict.table.column_types import TEXTS as TEXTS
from tabverdict.table.schema import ColumnSpec

CHUNK_ROWS = 512
CHUNK_ROWS_WITH_TEXT = 128
CHUNK_CELLS = 262_144

Feeds = dict[str, Array]
"""`numbers` as float64, `categories` and `texts` as objects, each [rows, positions]."""


def input_layout(columns: Mapping[str, ColumnSpec]) -> dict[str, list[str]]:
    """For each input that the graph has, the column behind each position.

    A vector takes one position for each of its elements.
    """
    layout: dict[str, list[str]] = {}
    for name, column in columns.items():
        layout.setdefault(column.handler.feed, []).extend([name] * (column.size or 1))
    return layout


def feed_dtype(feed: str) -> np.dtype[np.generic]:
    return np.dtype(float if feed == NUMBERS else object)


def chunk_rows(columns: Mapping[str, ColumnSpec]) -> int:
    """How many rows to give a graph at once, so that its intermediate values stay small."""
    layout = input_layout(columns)
    positions = sum(map(len, layout.values()))
    most = CHUNK_ROWS_WITH_TEXT if TEXTS in layout else CHUNK_ROWS
    return max(1, min(most, CHUNK_CELLS // positions))


def column_values(table: pa.Table, name: str, column: ColumnSpec) -> Array:
    """One column of a typed table as a model reads it, [rows, positions]."""
    return column.handler.model_input(table[name])


def build_feeds(columns: Mapping[str, ColumnSpec], block: Callable[[str], Array]) -> Feeds:
    """`block` gives the named column's [rows, positions]."""
    return {
        feed: np.hstack([block(name) for name in dict.fromkeys(names)], dtype=feed_dtype(feed))
        for feed, names in input_layout(columns).items()
    }


def pack(table: pa.Table, columns: Mapping[str, ColumnSpec]) -> Feeds:
    return build_feeds(columns, lambda name: column_values(table, name, columns[name]))


def blank_rows(columns: Mapping[str, ColumnSpec], count: int) -> Feeds:
    return build_feeds(columns, lambda name: np.tile(columns[name].handler.blank, (count, 1)))


def row_count(feeds: Feeds) -> int:
    return len(next(iter(feeds.values())))


def chunks(feeds: Feeds, rows: int) -> list[Feeds]:
    return [
        {feed: values[start : start + rows] for feed, values in feeds.items()}
        for start in range(0, row_count(feeds), rows)
    ]


def missing_cells(values: Array) -> Array:
    return np.equal(values, np.array("", object)) if values.dtype == object else np.isnan(values)
