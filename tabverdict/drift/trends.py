"""Where dates, and numbers that only ever rose with them such as a year or a counter, may go."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Bools, Floats, pooled_quantiles
from tabverdict.runtime.card import Trend
from tabverdict.table.durations import DAY
from tabverdict.table.schema import ColumnSpec

LARGEST_CALENDAR_NUMBER = 366
FASTEST_PACE = 2
"""As a multiple of the pace in training."""
DECADE = 10 * 365 * DAY
PERIOD_NUMBER_REACH = 20
"""As a multiple of the recorded range."""


def plausible_times(values: Floats, column: ColumnSpec, min_count: int) -> tuple[float, float]:
    """Wide enough for any model's life, and too narrow for 1970 or a placeholder in 2099."""
    first, last = pooled_quantiles(values, [0, 1], min_count)
    reach = DECADE if column.type == "time" else PERIOD_NUMBER_REACH * (last - first + 1)
    return first - reach, last + reach


def find_trends(
    columns: Mapping[str, ColumnSpec], rows: pa.Table, times: list[str], min_count: int
) -> dict[str, Trend]:
    """The numbers that never fall as one of `times` rises."""
    numbers = [name for name, x in columns.items() if x.type == "number" and name not in times]
    trends = {}
    for time in times:
        stamps = rows[time].to_numpy()
        # Rows of one moment may come in any order, and a missing time sorts last.
        order = np.argsort(stamps)[: np.count_nonzero(~np.isnan(stamps))]
        starts = np.flatnonzero(np.diff(stamps[order], prepend=-np.inf))
        for name in numbers if len(starts) > 1 else []:
            values = rows[name].to_numpy()[order]
            lowest, highest = (end.reduceat(values, starts) for end in (np.minimum, np.maximum))
            if highest[-1] > highest[0] and (lowest[1:] >= highest[:-1]).all():
                start, end = pooled_quantiles(stamps[order], [0, 1], min_count)
                low, high = pooled_quantiles(values, [0, 1], min_count)
                cyclic = bool(_are_calendar_numbers(values).all())
                trends[name] = Trend(
                    time=time, start=start, end=end, low=low, high=high, cyclic=cyclic
                )
    return trends


def off_trend(trend: Trend, values: Floats, times: Floats) -> Bools:
    """The values that fell, or that rose by far more than the time since training explains."""
    elapsed = np.maximum(times - trend.end, 0) / (trend.end - trend.start or np.inf)
    too_high = values > trend.high + (trend.high - trend.low) * (1 + FASTEST_PACE * elapsed)
    fell = (times >= trend.start) & (values < np.where(elapsed > 0, trend.high, trend.low))
    if trend.cyclic:
        fell &= ~_are_calendar_numbers(values)
    return too_high | fell


def _are_calendar_numbers(values: Floats) -> Bools:
    return (values >= 0) & (values <= LARGEST_CALENDAR_NUMBER) & (values % 1 == 0)
