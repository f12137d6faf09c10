"""Propose history features from the pace of a table's times, and notice keys that repeat."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from tabverdict.table.durations import DAY, HOUR, WEEK, YEAR, duration_text, length
from tabverdict.table.schema import HistoryFeature, Schema

WINDOWS = (HOUR, DAY, WEEK, 4 * WEEK, 13 * WEEK, 52 * WEEK)
WINDOW_STEPS = (4, 13, 52)
"""For a time that is a plain number, whose seasons are not known."""
MOST_WINDOWS, MOST_AMOUNTS, MOST_KEYS = 4, 2, 8
PANEL_DENSITY = 0.3
ROWS_FOR_A_LEVEL = 10
SEASONAL_SPAN = 1.25
"""A season counts once the table covers it this many times."""


@dataclass(frozen=True)
class Pace:
    step: float
    """The usual gap between the table's times."""
    span: float
    rows_a_series: float
    is_panel: bool
    """Each series has one row at most times."""

    @classmethod
    def of(cls, sample: pd.DataFrame, time: str, keys: list[str], rows: int) -> "Pace | None":
        """From a sample of the table's `rows` typed rows."""
        times = np.unique(sample[time].dropna())
        if len(times) < 3:
            return None
        each = rows / (len(sample.drop_duplicates(keys)) if keys else 1)
        once = sample.duplicated([*keys, time]).mean() < 0.01 * len(sample) / rows
        regular = np.mean(np.diff(times) <= 1.2 * np.diff(times).min()) > 0.5
        is_panel = bool(once and regular and each > PANEL_DENSITY * len(times))
        return cls(float(np.median(np.diff(times))), float(np.ptp(times)), each, is_panel)


def propose_history(schema: Schema, sample: pd.DataFrame, rows: int) -> dict[str, HistoryFeature]:
    assert schema.time is not None
    pace = Pace.of(sample, schema.time, schema.series, rows)
    if pace is None:
        return {}
    is_date, target = schema.columns[schema.time].type == "time", schema.target.column
    horizon = length(schema.horizon or 0)
    has_years = is_date and pace.span >= SEASONAL_SPAN * YEAR
    # So far ahead, with no earlier season to learn from, the past is only a stand-in for the date.
    if horizon > pace.span / 5 and not has_years:
        return {}
    ladder = WINDOWS if is_date else tuple(pace.step * steps for steps in WINDOW_STEPS)
    longest = pace.span / SEASONAL_SPAN if has_years else pace.span / 3
    sizes = [size for size in ladder if 2.5 * pace.step <= size <= longest][-MOST_WINDOWS:]
    windows = [duration_text(size, is_date) for size in sizes or [pace.step]]

    proposed = {}

    def add(name: str, **keys: object) -> None:
        suffix = keys.get("window") if "season" not in keys else None
        name = "_".join([name, *([f"{suffix}".removesuffix(".0")] if suffix else [])])
        while name in schema.columns:
            name += "_history"
        proposed[name] = HistoryFeature.model_validate(keys)

    if schema.task.width == 1 and (schema.series or not schema.task.classes):
        has_level = not schema.task.classes and pace.rows_a_series >= ROWS_FOR_A_LEVEL
        add(f"{target}_last", stat="last")
        for window in windows:
            add(
                f"{target}_mean",
                stat="mean",
                window=window,
                level=has_level and window == windows[-1],
            )
        if has_level and is_date:
            for name, season, window in _seasons(pace):
                add(f"{target}_last_{name}", stat="mean", season=season, window=window)
    if schema.series and not pace.is_panel:
        add("time_since_last", stat="elapsed")
        for window in windows[:3]:
            add("rows", stat="count", window=window)
        for name in _amounts(schema, sample):
            for window in windows[:2]:
                add(f"{name}_sum", stat="sum", of=name, window=window)
            add(f"{name}_mean", stat="mean", of=name, window=windows[-1])
    if proposed and horizon > pace.step:
        add("lead", stat="lead")
    return proposed


def _seasons(pace: Pace) -> list[tuple[str, str | float, str | float]]:
    """Each one's name, length and window. A year is 52 weeks where weekdays must line up."""
    seasons = [
        (name, duration_text(size, True), duration_text(pace.step, True))
        for name, size in (("day", DAY), ("week", WEEK))
        if pace.is_panel and pace.step < size < pace.span / 4
    ]
    if pace.span >= SEASONAL_SPAN * YEAR and pace.step < YEAR / 2:
        year = "52w" if pace.step <= 2 * WEEK else "365d"
        seasons.append(("year", year, duration_text(max(pace.step, DAY), True)))
        if pace.step <= WEEK:
            seasons.append(("year_month", year, "5w"))
    return seasons


def _amounts(schema: Schema, sample: pd.DataFrame) -> list[str]:
    """The most skewed of the numbers that are never negative and vary within a series."""
    names = [x for x, column in schema.features.items() if column.type == "number"]
    values = sample[[x for x in names if x != schema.time and x not in schema.series]]
    varies = values.groupby([sample[key] for key in schema.series]).nunique().max() > 1
    values = values.loc[:, varies & (values.min() >= 0) & (values.nunique() > 20)]
    return list(values.skew().nlargest(MOST_AMOUNTS).index)


def likely_series(schema: Schema, sample: pd.DataFrame, rows: int) -> tuple[list[str], str] | None:
    """The fewest keys that make the table a panel, and a horizon to start from."""
    assert schema.time is not None
    whole = sample.select_dtypes("number").mod(1).fillna(0).eq(0).all()
    names = [
        name
        for name, column in schema.columns.items()
        if column.role in ("feature", "id")
        and name != schema.time
        and (column.type == "category" or (column.type == "number" and whole[name]))
    ][: 4 * MOST_KEYS]
    levels = sample[names].nunique()
    keys = list(levels[(levels > 1) & (levels < len(sample) / 3)].index)[:MOST_KEYS]
    for count in range(4):
        for chosen in map(list, combinations(keys, count)):
            if (pace := Pace.of(sample, schema.time, chosen, rows)) and pace.is_panel:
                steps = np.clip(pace.span / pace.step // 20, 1, 14)
                step = 31 * DAY if 28 * DAY <= pace.step <= 31 * DAY else pace.step
                is_date = schema.columns[schema.time].type == "time"
                return chosen, str(duration_text(steps * step, is_date)).removesuffix(".0")
    return None
