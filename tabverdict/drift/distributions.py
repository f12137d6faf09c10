"""Reduce a column to counts, in the same way for the reference and for new rows."""

from collections.abc import Sequence

import numpy as np

from tabverdict.arrays import Floats, Ints, pooled_quantiles
from tabverdict.runtime.card import Histogram
from tabverdict.table.schema import ColumnSpec

QUANTILES = (0.002, 0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99, 0.998)
NUDGE = 2e-6
"""Edges stand clear of the values, so that a source that turns to float32 fills the same bins."""


def typical_size(values: Floats) -> float:
    sizes = np.abs(values[values != 0])
    return float(f"{np.median(sizes):.4g}") if len(sizes) else 0.0


def folded(counts: dict[str, int], column: ColumnSpec) -> dict[str, int]:
    """The counts of the levels that a model tells apart."""
    merged: dict[str, int] = {}
    for level, count in counts.items():
        if level:
            key = level if column.keep_case else level.lower()
            merged[key] = merged.get(key, 0) + count
    return merged


def bin_counts(values: Floats, edges: Sequence[float]) -> Ints:
    return np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)


def histogram(values: Floats, min_count: int = 1) -> Histogram:
    marks = pooled_quantiles(values, QUANTILES, min_count)
    margins = NUDGE * np.abs(marks) + 1e-12
    around = [marks[0] - margins[0], *(marks + margins)]
    edges = sorted({float(f"{edge:.8g}") for edge in around})
    return Histogram(edges=edges, counts=bin_counts(values, edges).tolist())
