"""Compare one column of new rows with its reference."""

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats
from tabverdict.drift.distributions import (
    bin_counts,
    folded,
    histogram_bars,
    typical_size,
    upper_bound,
)
from tabverdict.drift.findings import Action, Alert, Bar, Change, Code, ColumnDrift, Distance
from tabverdict.drift.history import follows_level
from tabverdict.drift.periods import angle, seen_range
from tabverdict.drift.significance import TOLERANCE, UNKNOWN_TOLERANCE, ShareTest
from tabverdict.drift.trends import off_trend
from tabverdict.runtime.card import Card, Histogram, Range, Reference, Trend
from tabverdict.table.cell_errors import shown
from tabverdict.table.durations import DAY
from tabverdict.table.raw import level_counts

# Populations move gradually. A change past one of these points to broken input.
ABRUPT_DISTANCE = 1.5
UNIT_FACTOR = 1.5
VANISHED = 0.1
# A new season can do all that to a column which moved as far as this between periods of training.
SEASONAL_DISTANCE = 1
SHORTEST_SEASON = 0.01
"""As a share of the time that training covered."""
NINE_MONTHS = 270 * DAY
SEASONAL_UNIT_FACTOR = 10
TRENDING_UNIT_FACTOR = 3
"""For values beyond those of every season, where only a trend could have taken them."""
SEASONAL_REACH = 1.5
"""How far a new season may lie beyond all recorded values, as a multiple of their range."""

LEVELS_CHARTED = 5


class ColumnCheck:
    def __init__(self, name: str, card: Card, reference: Reference, test: ShareTest) -> None:
        self.name, self.column, self.importance = name, card.columns[name], card.reliance[name]
        self.reference, self.reference_rows = reference.columns[name], reference.rows
        self.test, self.duration = test, reference.duration
        time = card.columns.get(reference.time or "")
        self.saw_all_seasons = bool(time and time.type == "time" and self.duration > NINE_MONTHS)
        self.label = card.label(name)
        self.is_history = name not in card.row_columns
        self.follows_level = name in follows_level(card)
        self.alerts: list[Alert] = []

    def run(self, typed: pa.Table, unknown: int | None) -> tuple[ColumnDrift, list[Alert]]:
        """`unknown` counts the cells of a category that the model does not know."""
        rows, distance, unknown_rates = len(typed), None, None
        if unknown is None:
            values = self.column.handler.magnitudes(typed[self.name], self.reference.centre)
            missing = self._missing(rows - len(values), rows)
            if self.reference.histogram and len(values):
                distance = self._magnitudes(self.reference.histogram, values)
            elif self.reference.trend and len(values):
                distance = self._trend(self.reference.trend, typed, values)
            elif self.reference.plausible and len(values):
                distance = self._times(values, *self.reference.plausible)
        else:
            levels = folded(level_counts(typed, self.name), self.column)
            missing = self._missing(rows - sum(levels.values()), rows)
            if self.reference.levels and levels:
                distance = self._levels(levels)
            unknown_rates = self._unknown(unknown, rows, levels)
        drift = ColumnDrift(
            name=self.label,
            reliance=self.importance,
            missing=missing,
            unknown=unknown_rates,
            distance=distance,
        )
        return drift, self.alerts

    def _missing(self, count: int, rows: int) -> Change:
        recorded, ranges = self.reference.missing, self.reference.missing_ranges
        gap = self.test.compare([recorded], self.reference_rows, [count], rows, TOLERANCE, ranges)
        # The first rows of training had no past, so a longer history leaves fewer blanks.
        if gap.distance.exceeded and not (self.is_history and gap.now < gap.recorded):
            message = f"is missing in {gap.now:.1%} of rows, against {gap.in_training}"
            self._alert(
                "missing", message, not self._may_be_new_season(ranges), [gap.bar("missing")]
            )
        return Change(recorded=gap.recorded, now=gap.now)

    def _magnitudes(self, histogram: Histogram, values: Floats) -> Distance | None:
        handler, edges, ranges = self.column.handler, histogram.edges, self.reference.value_ranges
        counts = bin_counts(values, edges)
        gap = self.test.compare_bins(histogram, counts, TOLERANCE, ranges)
        if not gap.distance.exceeded:
            return gap.distance
        was, now = self.reference.typical, typical_size(values)
        factor, abrupt = UNIT_FACTOR, gap.distance.value > ABRUPT_DISTANCE
        if self._is_seasonal(ranges):
            median = float(np.median(values))
            beyond = max(edges[0] - median, median - edges[-1])
            abrupt = beyond > SEASONAL_REACH * (edges[-1] - edges[0])
            if not abrupt:
                no_season = beyond > 0 and self.saw_all_seasons
                factor = TRENDING_UNIT_FACTOR if no_season else SEASONAL_UNIT_FACTOR
        if self.follows_level:
            factor = max(factor, TRENDING_UNIT_FACTOR)
        rescaled = max(was, now) > factor * min(was, now)
        if self.follows_level and not rescaled:
            return None
        message = handler.describe_rescaling(was, now) if rescaled else None
        if message is None:
            lower = handler.describe_at_most(upper_bound(histogram, gap.position))
            message = f"{gap.now:.1%} of values {lower}, against {gap.in_training}"
        chart = histogram_bars(histogram, counts, gap.position)
        self._alert("distribution", f"has moved: {message}", rescaled or abrupt, chart)
        return gap.distance

    def _trend(self, trend: Trend, typed: pa.Table, values: Floats) -> Distance:
        off = off_trend(trend, typed[self.name].to_numpy(), typed[trend.time].to_numpy())
        gap = self.test.compare([0], self.reference_rows, [off.sum()], len(values), TOLERANCE)
        if gap.distance.exceeded:
            typical = float(np.median(typed[self.name].to_numpy()[off]))
            message = (
                f"has left its trend in {gap.now:.1%} of values, which are now about {typical:g}: "
                f"in training it rose with {trend.time!r} from {trend.low:g} to {trend.high:g}"
            )
            chart = [Bar(label="latest value", recorded=trend.high, now=typical, is_share=False)]
            self._alert("distribution", message, True, chart)
        return gap.distance

    def _times(self, values: Floats, earliest: float, latest: float) -> Distance | None:
        """Plausible times have no distance, since nothing more is asked of them."""
        early, late = np.count_nonzero(values < earliest), np.count_nonzero(values > latest)
        gap = self.test.compare([0, 0], self.reference_rows, [early, late], len(values), TOLERANCE)
        if not gap.distance.exceeded:
            return None
        side = ("before", "after")[gap.position]
        message = f"lies far {side} the times of training in {gap.now:.1%} of values"
        self._alert("distribution", message, True, [gap.bar(f"far {side} training")])
        return gap.distance

    def _levels(self, levels: dict[str, int]) -> Distance:
        known = self.reference.levels
        old_total, new_total = self.reference_rows - self.reference.missing, sum(levels.values())
        old, new = list(known.values()), [levels.get(level, 0) for level in known]
        # The rarer levels are compared as one.
        old, new = [*old, old_total - sum(old)], [*new, new_total - sum(new)]
        ranges = self.reference.value_ranges
        gap = self.test.compare(old, old_total, new, new_total, TOLERANCE, ranges)
        if gap.distance.exceeded:
            bars = [
                Bar(label=label, recorded=before / old_total, now=after / new_total)
                for label, before, after in zip(
                    [*map(shown, known), "other"], old, new, strict=True
                )
            ]
            worst = bars.pop(gap.position)
            subject = worst.label + " is" if gap.position < len(known) else "rare or new ones are"
            message = f"has moved: {subject} {gap.now:.1%} of values, against {gap.in_training}"
            bars.sort(key=lambda bar: -abs(bar.now - bar.recorded))
            chart = [worst, *bars[: LEVELS_CHARTED - 1]]
            broken = bool(self._vanished(levels)) and not self._may_be_new_season(ranges)
            self._alert("distribution", message, broken, chart)
        return gap.distance

    def _unknown(self, count: int, rows: int, levels: dict[str, int]) -> Change:
        expected, ranges = self.reference.unknown, self.reference.unknown_ranges
        gap = self.test.compare(
            [expected], self.reference_rows, [count], rows, UNKNOWN_TOLERANCE, ranges
        )
        if gap.now > gap.recorded and gap.distance.exceeded:
            message = f"holds a new category in {gap.now:.1%} of rows, against {gap.in_training}"
            gone = self._vanished(levels)
            share = self.reference.levels[gone[0]] / self.reference_rows if gone else 0
            if renamed := share > (gap.now - gap.recorded) / 2:
                message += f", as if {shown(gone[0])} had been renamed"
            abrupt = gap.distance.value > ABRUPT_DISTANCE
            abrupt &= not self._is_seasonal(self.reference.value_ranges)
            self._alert("unknown", message, renamed or abrupt, [gap.bar("new categories")])
        return Change(recorded=gap.recorded, now=gap.now)

    def _vanished(self, levels: dict[str, int]) -> list[str]:
        """The levels that were common in every period, and are all but gone. Commonest first."""
        known, total = self.reference.levels, sum(levels.values())
        shares = np.array([*known.values(), 0]) / (
            self.reference_rows - self.reference.missing or 1
        )
        lowest, _ = seen_range(shares, self.reference.value_ranges, self.test.span)
        return [
            level
            for level, share in zip(known, lowest, strict=False)
            if levels.get(level, 0) < VANISHED * share * total
            and angle(share) > self.test.limit(TOLERANCE, self.reference_rows, total)
        ]

    def _is_seasonal(self, ranges: list[Range]) -> bool:
        return any(
            (angle(x.high) - angle(x.low)).max() > SEASONAL_DISTANCE
            for x in ranges
            if (x.period or 0) > SHORTEST_SEASON * self.duration
        )

    def _may_be_new_season(self, ranges: list[Range]) -> bool:
        return not self.saw_all_seasons and self._is_seasonal(ranges)

    def _alert(self, code: Code, message: str, broken: bool, chart: list[Bar]) -> None:
        action: Action = "mend the feed" if broken else "retrain"
        message = f"{self.label!r} {message}."
        self.alerts.append(
            Alert(code=code, column=self.label, message=message, action=action, chart=chart)
        )
