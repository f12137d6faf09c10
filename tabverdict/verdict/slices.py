"""Slice the scored rows by period and by declared segment, for the page's breakdown."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats, Ints
from tabverdict.split.record import time_text
from tabverdict.table.durations import DAY
from tabverdict.table.schema import Schema
from tabverdict.verdict.jackknife import time_blocks

PERIODS = 6
BANDS = 5
MOST_LEVELS = 12
MISSING = "(missing)"

Slices = list[tuple[str, Ints]]
"""Each slice's label and rows."""


@dataclass(frozen=True)
class Slicing:
    column: str
    kind: Literal["period", "segment"]
    slices: Slices


def sliced_columns(schema: Schema) -> list[str]:
    """Whatever their role, so that an attribute that no model sees can be audited."""
    segments = [name for name, x in schema.columns.items() if x.segment]
    return list(dict.fromkeys(filter(None, [schema.time, *segments])))


def make_slices(schema: Schema, table: pa.Table) -> list[Slicing]:
    slicings = []
    for name in sliced_columns(schema):
        kind, is_period = schema.columns[name].type, name == schema.time
        if kind == "category":
            slices = _levels(table[name])
        else:
            slices = _ranges(table[name].to_numpy(), kind, PERIODS if is_period else BANDS)
        slicings.append(Slicing(name, "period" if is_period else "segment", slices))
    return slicings


def _levels(column: pa.ChunkedArray) -> Slices:
    encoded = column.combine_chunks().dictionary_encode()
    codes = encoded.indices.to_numpy()
    by_size = np.argsort(-np.bincount(codes), kind="stable")
    slices: Slices = [
        (encoded.dictionary[code].as_py() or MISSING, np.flatnonzero(codes == code))
        for code in by_size[:MOST_LEVELS]
    ]
    if len(rest := by_size[MOST_LEVELS:]):
        slices.append((f"({len(rest):,} more)", np.flatnonzero(np.isin(codes, rest))))
    return slices


def _ranges(values: Floats, kind: str, most: int) -> Slices:
    present = np.flatnonzero(~np.isnan(values))
    known = values[present]
    if kind == "time" and len(known) and np.ptp(known) > 3 * most * DAY:
        known = known // DAY * DAY
    distinct, levels = np.unique(known, return_inverse=True)
    bands = time_blocks(known, most) if len(distinct) > MOST_LEVELS else levels

    def text(value: float) -> str:
        if kind == "boolean":
            return "true" if value else "false"
        return time_text(value, True) if kind == "time" else f"{value:.10g}"

    slices: Slices = []
    for band in np.unique(bands):
        inside = bands == band
        ends = dict.fromkeys([text(known[inside].min()), text(known[inside].max())])
        slices.append((" to ".join(ends), present[inside]))
    if len(present) < len(values):
        slices.append((MISSING, np.flatnonzero(np.isnan(values))))
    return slices
