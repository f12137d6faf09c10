"""How far a mean ranged from one period of training to another, so that a season is no drift."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from tabverdict.arrays import Array, Floats
from tabverdict.runtime.card import Range
from tabverdict.table.schema import ColumnSpec

PERIOD_COUNTS = (4, 16, 64, 256, 1024, 4096)
"""Of a year, these make quarters, then three weeks, six days, and so on down to two hours."""
ROWS_PER_PERIOD, FEWEST_ROWS = 16, 10
STEPS_PER_PERIOD = 4
BATCH_TO_SHORTEST_PERIOD = 6
OUTLYING_Z = 5
IN_ORDER = 0.9


def period_column(
    columns: Mapping[str, ColumnSpec], rows: pa.Table, time: str | None
) -> str | None:
    """The schema's time, or else a date by which the table is sorted, as a birth date is not."""
    if time:
        return time
    for name, column in columns.items():
        if column.type == "time":
            steps = np.diff(rows[name].to_numpy())
            up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
            if max(up, down) > IN_ORDER * (up + down):
                return name
    return None


def period_ranges(values: Array, times: Floats | None) -> list[Range]:
    """For each length of period, the range of each column's mean in `values` [rows, columns].

    A column whose means differ only by sampling noise keeps its overall mean.
    """
    if times is None or not len(dated := np.flatnonzero(~np.isnan(times))):
        return []
    order = dated[np.argsort(times[dated])]
    times, values = times[order], values[order]
    mean, deviation = values.mean(axis=0), values.std(axis=0)
    totals = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=totals[1:])
    ranges = []
    for count in _period_counts(len(times)):
        marks = np.linspace(times[0], times[-1], count * STEPS_PER_PERIOD + 1)
        bounds = np.append(np.searchsorted(times, marks[:-1]), len(times))
        windows = np.column_stack([bounds[:-STEPS_PER_PERIOD], bounds[STEPS_PER_PERIOD:]])
        starts, ends = np.unique(windows[np.ptp(windows, axis=1) >= FEWEST_ROWS], axis=0).T
        if not len(starts):
            continue
        sizes = (ends - starts)[:, None]
        means = (totals[ends] - totals[starts]) / sizes
        squares = sizes * ((means - mean) / np.where(deviation > 0, deviation, np.inf)) ** 2
        # A chi-squared test for overdispersion, and a test for a single odd period.
        varies = squares.mean(axis=0) > 1 + 4 * np.sqrt(2 * STEPS_PER_PERIOD / len(starts))
        if values.dtype == bool:  # Two rare events in one period would look far out otherwise.
            squares = sizes * (angle(means) - angle(mean)) ** 2
        varies |= squares.max(axis=0) > OUTLYING_Z**2
        if varies.any():
            low, high = (np.where(varies, end(means, axis=0), mean) for end in (np.min, np.max))
            period = float(times[-1] - times[0]) / count
            ranges.append(Range(period=period, low=_rounded(low), high=_rounded(high)))
    return ranges


def _period_counts(rows: int) -> Iterator[int]:
    most = rows // ROWS_PER_PERIOD
    yield from (count for count in PERIOD_COUNTS if count < most)
    if 1 < most <= PERIOD_COUNTS[-1]:
        yield most


def angle(shares: ArrayLike) -> Floats:
    """The scale of Cohen's h, on which a share's variance is one over the number of rows."""
    return 2 * np.arcsin(np.sqrt(shares))


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.4g}") for value in values]


def time_span(times: Floats) -> float:
    """The time that rows cover, leaving out long gaps and stray dates."""
    if not len(times := times[~np.isnan(times)]):
        return 0
    return 10 * float(np.median(np.diff(np.quantile(times, np.linspace(0, 1, 11)))))


def seen_range(overall: ArrayLike, ranges: Sequence[Range], span: float) -> tuple[Floats, Floats]:
    """The lowest and highest means to expect of rows that cover `span`.

    Such rows are a mixture of shorter periods, and a mixture lies within the range of its parts.
    """
    comparable = [
        x for x in ranges if x.period is None or x.period * BATCH_TO_SHORTEST_PERIOD > span
    ]
    low = np.min([np.asarray(overall), *(np.array(x.low) for x in comparable)], axis=0)
    high = np.max([np.asarray(overall), *(np.array(x.high) for x in comparable)], axis=0)
    return low, high
