"""Reduce a column to counts, in the same way for the reference and for new rows."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from tabverdict.arrays import Bools, Floats, Ints, pooled_quantiles
from tabverdict.drift.findings import Bar
from tabverdict.runtime.card import Histogram
from tabverdict.table.schema import ColumnSpec

QUANTILES = (0.002, 0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99, 0.998)
SMALLEST_BAR = 0.002
NUDGE = 2e-6
"""Edges stand clear of the values, so that a source that turns to float32 fills the same bins."""


def typical_size(values: Floats) -> float:
    sizes = np.abs(values[values != 0])
    return float(f"{np.median(sizes):.4g}") if len(sizes) else 0.0


def fold_level(level: str, column: ColumnSpec) -> str:
    return level if column.keep_case else level.lower()


def folded(counts: dict[str, int], column: ColumnSpec) -> dict[str, int]:
    """The counts of the levels that a model tells apart."""
    merged: dict[str, int] = {}
    for level, count in counts.items():
        if key := fold_level(level, column):
            merged[key] = merged.get(key, 0) + count
    return merged


def at_or_below(values: Floats, edges: Sequence[float]) -> Bools:
    """[values, edges]"""
    return values[:, None] <= np.array(edges)


def bin_counts(values: Floats, edges: Sequence[float]) -> Ints:
    return np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)


def histogram(values: Floats, min_count: int = 1, storable: Floats | None = None) -> Histogram:
    """The edges are quantiles of `storable`, where the values themselves may not be stored."""
    marks = pooled_quantiles(values if storable is None else storable, QUANTILES, min_count)
    margins = _margin(marks)
    around = [marks[0] - margins[0], *(marks + margins)]
    edges = sorted({float(f"{edge:.8g}") for edge in around})
    return Histogram(edges=edges, counts=bin_counts(values, edges).tolist())


def upper_bound(histogram: Histogram, position: int) -> str:
    """The first edge lies just under a recorded value, and the others just over one."""
    return f"{'up to' if position else 'below'} {_edge(histogram, position)}"


def histogram_bars(old: Histogram, counts: Ints, position: int) -> list[Bar]:
    """Both histograms, merged to the recorded extremes and quartiles and the edge at `position`."""
    before, after = (np.cumsum(x) / np.sum(x) for x in (old.counts, counts))
    last = len(old.edges) - 1
    quartiles = np.minimum(np.searchsorted(before, [0.25, 0.5, 0.75]), last)
    cuts = sorted({0, position, last, *quartiles.tolist()})
    labels = [upper_bound(old, 0)]
    for lower, upper in pairwise(cuts):
        start, end = _edge(old, lower), _edge(old, upper)
        labels.append(end if start == end else f"{'over ' if lower else ''}{start} to {end}")
    labels.append(f"over {_edge(old, last)}")
    shares = (np.diff([0, *x[cuts], 1]) for x in (before, after))
    return [
        Bar(label=label, recorded=was, now=now)
        for label, was, now in zip(labels, *shares, strict=True)
        if max(was, now) >= SMALLEST_BAR
    ]


def _edge(histogram: Histogram, position: int) -> str:
    """The recorded value that the edge stands clear of."""
    edge = histogram.edges[position]
    value = round(edge + (-1 if position else 1) * float(_margin(edge)), 11) + 0.0
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def _margin(values: Floats | float) -> Floats:
    return NUDGE * np.abs(values) + 1e-12
