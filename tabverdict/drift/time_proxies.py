"""Find the columns that move on with the date, whose new values are no sign of drift."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Array
from tabverdict.runtime.feeds import column_values
from tabverdict.table.schema import ColumnSpec


def find_time_proxies(
    columns: Mapping[str, ColumnSpec], rows: pa.Table, time: str | None
) -> set[str]:
    """Times, their parts, and numbers that never fall as a time rises, like a year or a counter."""

    def values(name: str) -> Array:
        return column_values(rows, name, columns[name])[:, 0]

    times = [name for name, column in columns.items() if column.type == "time" or name == time]
    time_proxies = {*times, *(part for name in times for part in columns[name].parts or [])}
    numbers = [name for name, column in columns.items() if column.type == "number"]
    for moments in map(values, times):
        # Rows of one moment may come in any order, and a missing time sorts last.
        order = np.argsort(moments)[: np.count_nonzero(~np.isnan(moments))]
        starts = np.flatnonzero(np.diff(moments[order], prepend=-np.inf))
        for name in numbers if len(starts) > 1 else []:
            ordered = values(name)[order]
            lowest, highest = (end.reduceat(ordered, starts) for end in (np.minimum, np.maximum))
            if highest[-1] > highest[0] and (lowest[1:] >= highest[:-1]).all():
                time_proxies.add(name)
    return time_proxies
