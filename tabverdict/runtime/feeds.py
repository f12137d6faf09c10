"""Pack a typed table into a graph's inputs. Training and serving both come through here."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Array
from tabverdict.table.schema import Column

NUMBERS, CATEGORIES, TEXTS = "numbers", "categories", "texts"


def input_layout(columns: Mapping[str, Column]) -> dict[str, list[str]]:
    """For each input that the graph has, the column behind each position.

    A vector takes one position for each of its elements.
    """
    layout: dict[str, list[str]] = {}
    for name, column in columns.items():
        feed = {"category": CATEGORIES, "text": TEXTS}.get(column.type, NUMBERS)
        layout.setdefault(feed, []).extend([name] * (column.size or 1))
    return layout


def pack(table: pa.Table, columns: Mapping[str, Column]) -> dict[str, Array]:
    """`numbers` as float64, `categories` and `texts` as objects, each [rows, positions]."""
    feeds = {}
    for feed, names in input_layout(columns).items():
        blocks = []
        for name in dict.fromkeys(names):
            values = table[name].combine_chunks()
            if columns[name].type == "vector":
                values = values.flatten()
            width = columns[name].size or 1
            blocks.append(values.to_numpy(zero_copy_only=False).reshape(len(table), width))
        feeds[feed] = np.concatenate(blocks, axis=1, dtype=float if feed == NUMBERS else object)
    return feeds
