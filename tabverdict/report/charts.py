"""The geometry of the page's charts, in pixels. templates/charts.html draws them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

from tabverdict.report.formatting import MINUS, stated_percent
from tabverdict.split.record import EPOCH
from tabverdict.table.durations import DAY, SECONDS
from tabverdict.verdict.evaluation import Curve

WIDTH, TOP, BOTTOM = 480, 12, 250
CHARACTER = 10
"""The width of a digit in a line chart, in the widest font."""
TICKS = 5
UNITS = {"s": "Seconds", "min": "Minutes", "h": "Hours", "d": "Days", "w": "Weeks"}


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    """Round values that span the data."""
    start: float
    end: float
    percent: bool

    @classmethod
    def over(
        cls, values: Iterable[float], start: float, end: float, percent: bool = False
    ) -> "Axis":
        values = list(values)
        low, high = min(values), max(values)
        if math.isclose(low, high):
            room = abs(low) / 10 or 0.01
            low, high = low - room, high + room
        rough = (high - low) / TICKS
        power = 10 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 2.5, 5, 10) if size * power >= rough * 0.999)
        numbers = range(math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6) + 1)
        return cls([number * step for number in numbers], start, end, percent)

    def place(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)

    def label(self, tick: float) -> str:
        size, suffix = 1.0, ""
        for larger, letter in ((1e3, "k"), (1e6, "M"), (1e9, "B")):
            if self.ticks[1] - self.ticks[0] >= larger:
                size, suffix = larger, letter
        text = f"{tick / size:,.7g}{suffix}" if tick else "0"
        if self.percent:
            text = stated_percent(tick)
        return MINUS + text[1:] if tick < 0 else text

    @property
    def longest_label(self) -> int:
        return max(len(self.label(tick)) for tick in self.ticks)

    def labelled(self, room: float | None = None) -> list[float]:
        """The ticks whose labels fit side by side in `room` characters, counted from zero."""
        room = room or (self.end - self.start) / CHARACTER
        every = math.ceil((self.longest_label + 0.5) * (len(self.ticks) - 1) / room)
        first = self.ticks.index(0) % every if 0 in self.ticks else 0
        return self.ticks[first::every]


class DateAxis(Axis):
    def label(self, tick: float) -> str:
        whole_days = not any(x % DAY for x in self.ticks)
        return f"{EPOCH + timedelta(seconds=tick):{'%Y-%m-%d' if whole_days else '%m-%d %H:%M'}}"


@dataclass(frozen=True)
class LineChart:
    x: Axis
    y: Axis
    curves: Mapping[str, Curve]

    def points(self, curve: Curve) -> str:
        pairs = zip(curve.x, curve.y, strict=True)
        return " ".join(f"{self.x.place(x)},{self.y.place(y)}" for x, y in pairs)


def line_chart(
    curves: Mapping[str, Curve],
    x_percent: bool = False,
    y_percent: bool = False,
    square: bool = False,
    include: Iterable[float] = (),
) -> LineChart:
    """`square` gives both axes one range. The vertical axis also reaches the values `include`."""
    xs = [x for curve in curves.values() for x in curve.x]
    ys = [*include, *(y for curve in curves.values() for y in curve.y)]
    if square:
        xs = ys = xs + ys
    x, y = Axis.over(xs, 0, WIDTH, x_percent), Axis.over(ys, BOTTOM, TOP, y_percent)
    return _with_margins(x, y, curves)


def time_chart(curves: Mapping[str, Curve], has_dates: bool) -> LineChart:
    chart = line_chart(curves)
    if not has_dates:
        return chart
    times = [x for curve in curves.values() for x in curve.x]
    unit = DAY if max(times) - min(times) > 3 * DAY else 60
    first, last = math.floor(min(times) / unit), math.ceil(max(times) / unit)
    step = math.ceil((last - first) / 2) or 1
    ticks = [float(unit * (first + number * step)) for number in range(3)]
    return _with_margins(DateAxis(ticks, 0, WIDTH, False), chart.y, curves)


def in_time_unit(curves: Mapping[str, Curve], has_dates: bool) -> tuple[str, Mapping[str, Curve]]:
    """Curves over lengths of time, in the largest unit that they span a few of."""
    if not has_dates:
        return "Time", curves
    longest = max(x for curve in curves.values() for x in curve.x)
    unit = next((unit for unit in reversed(SECONDS) if longest >= 3 * SECONDS[unit]), "s")
    return UNITS[unit], {
        name: Curve(x=[x / SECONDS[unit] for x in curve.x], y=curve.y)
        for name, curve in curves.items()
    }


def _with_margins(x: Axis, y: Axis, curves: Mapping[str, Curve]) -> LineChart:
    overhang = CHARACTER * x.longest_label // 2 + 4
    left = max(CHARACTER * y.longest_label + 32, overhang)
    return LineChart(replace(x, start=left, end=WIDTH - overhang), y, curves)
