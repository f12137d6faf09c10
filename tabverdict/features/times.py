"""Calendar parts of each time column, and the spans between time columns."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.features.blocks import Block, Preprocessing, side_by_side
from tabverdict.features.layout import Feature
from tabverdict.features.training_rows import TrainingRows
from tabverdict.graph import Graph, ints
from tabverdict.table.durations import DAY, HOUR, WEEK, YEAR

# Weekdays and leap years repeat together every 28 years, from 1901 to 2099.
CYCLE_DAYS = 28 * 365 + 7
ZONE_YEARS_AHEAD = 30
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def add_features(fitting: Preprocessing) -> None:
    graph, training = fitting.graph, fitting.training
    # Parts of a time could move a score against its declared direction.
    names = [name for name in training.of_type("time") if training.columns[name].monotone is None]
    inputs = {name: fitting.numbers_of(name) for name in names}
    for name in names:
        fitting.blocks += _parts(graph, training, name, inputs[name])
    origin = training.schema.time if training.schema.time in names else next(iter(names), "")
    for name in names:
        if name != origin:
            span = graph.op("Sub", inputs[origin], inputs[name])
            feature = Feature(sources=[origin, name], kind="number")
            fitting.blocks.append(Block("spans between times", span, [feature]))


def _parts(graph: Graph, training: TrainingRows, name: str, seconds: str) -> list[Block]:
    seen = training.numbers(name)
    seen = seen[~np.isnan(seen)]
    if not len(seen):
        return []
    if zone := training.columns[name].zone:
        seconds = _local_seconds(graph, seconds, ZoneInfo(zone), seen)
    days = graph.op("Floor", graph.op("Div", seconds, np.float64(DAY)))
    # NaN for a missing time, so that every part is missing with it.
    since_midnight = graph.op("Sub", seconds, graph.op("Mul", days, np.float64(DAY)))
    values, count = [graph.op("Div", since_midnight, np.float64(HOUR))], 1

    is_seasonal = name == training.schema.time and training.covers_one_year
    if date_parts := _date_parts(YEAR if is_seasonal else float(np.ptp(seen))):
        day = graph.op("Mod", graph.cast(days, np.int64), np.int64(CYCLE_DAYS))
        table = np.column_stack(date_parts).astype(np.int16)
        parts = graph.op("Gather", table, graph.op("Reshape", day, ints(-1)))
        missing = graph.op("Sub", days, days)
        values.append(graph.op("Add", graph.cast(parts, np.float64), missing))
        count += len(date_parts)
    features = [Feature(sources=[name], kind="number")] * count
    return [Block("calendar parts", side_by_side(graph, values), features)]


def _date_parts(span: float) -> list[Floats]:
    """A part that has not come round in training says nothing about its next turn."""
    dates = np.arange(CYCLE_DAYS).astype("datetime64[D]")
    weekday = (np.arange(CYCLE_DAYS) + 3) % 7
    day_of_month = dates - dates.astype("datetime64[M]")
    day_of_year = dates - dates.astype("datetime64[Y]")
    parts = [
        (weekday, WEEK),
        (day_of_month, 90 * DAY),
        (day_of_year, 0.99 * YEAR),
    ]
    return [part.astype(np.float64) for part, needed in parts if span >= needed]


def _local_seconds(graph: Graph, seconds: str, zone: ZoneInfo, seen: Floats) -> str:
    """Add the zone's offset, as a step function of time."""

    def offset(moment: int) -> float:
        # On Windows, fromtimestamp() fails before 1970.
        shift = (EPOCH + timedelta(seconds=moment)).astimezone(zone).utcoffset()
        return shift.total_seconds() if shift else 0.0

    wanted = [seen.min() - YEAR, seen.max() + ZONE_YEARS_AHEAD * YEAR]
    first, last = np.clip(wanted, -69 * YEAR, 130 * YEAR)  # 1901 to 2099, as for CYCLE_DAYS.
    changes, steps = [-np.inf], [offset(int(first))]
    for before in range(int(first), int(last), WEEK):
        after, old = before + WEEK, offset(before)
        if offset(after) != old:
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (middle, after) if offset(middle) == old else (before, middle)
            changes.append(after)
            steps.append(offset(after) - old)
    passed = graph.cast(graph.op("GreaterOrEqual", seconds, np.array(changes)), np.float64)
    return graph.op("Add", seconds, graph.op("MatMul", passed, np.array(steps)[:, None]))
