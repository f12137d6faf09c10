"""Compare one column of new rows with its reference."""

import pyarrow as pa

from tabverdict.drift.distributions import bin_counts, folded, typical_size
from tabverdict.drift.findings import Action, Alert, Change, Code, ColumnDrift, Distance
from tabverdict.drift.significance import TOLERANCE, UNKNOWN_TOLERANCE, ShareTest
from tabverdict.runtime.card import Card, Reference
from tabverdict.table.cell_errors import shown
from tabverdict.table.raw import level_counts

# Populations move gradually. A change past one of these points to broken input.
ABRUPT_DISTANCE = 1.5
UNIT_FACTOR = 1.5
VANISHED = 0.1


class ColumnCheck:
    def __init__(self, name: str, card: Card, reference: Reference, test: ShareTest) -> None:
        self.name, self.column, self.importance = name, card.columns[name], card.reliance[name]
        self.reference, self.reference_rows = reference.columns[name], reference.rows
        self.test = test

    def run(self, typed: pa.Table, unknown: int | None) -> tuple[ColumnDrift, list[Alert]]:
        """`unknown` counts the cells of a category that the model does not know."""
        alerts: list[Alert] = []
        rows, unknown_rates = len(typed), None
        if unknown is None:
            present, distance = self._magnitudes(typed, alerts)
        else:
            levels = folded(level_counts(typed, self.name), self.column)
            present, distance = sum(levels.values()), self._levels(levels, alerts)
            unknown_rates = self._unknown(unknown, rows, levels, alerts)

        missing, recorded = rows - present, self.reference.missing
        was, now = recorded / self.reference_rows, missing / rows
        if self.test.compare(recorded, self.reference_rows, missing, rows, TOLERANCE).exceeded:
            message = f"is missing in {now:.1%} of rows, against {was:.1%} in training"
            alerts.insert(0, self._alert("missing", message, broken=True))
        drift = ColumnDrift(
            name=self.name,
            reliance=self.importance,
            missing=Change(recorded=was, now=now),
            unknown=unknown_rates,
            distance=distance,
        )
        return drift, alerts

    def _magnitudes(self, typed: pa.Table, alerts: list[Alert]) -> tuple[int, Distance | None]:
        values = self.column.handler.magnitudes(typed[self.name], self.reference.centre)
        histogram = self.reference.histogram
        if histogram is None or not len(values):
            return len(values), None
        distance = self.test.compare_bins(histogram, bin_counts(values, histogram.edges), TOLERANCE)
        if distance.exceeded:
            was, now = self.reference.typical, typical_size(values)
            rescaled = max(was, now) > UNIT_FACTOR * min(was, now)
            message = "has moved: " + self.column.handler.describe_drift(values, was, now, rescaled)
            broken = rescaled or distance.value > ABRUPT_DISTANCE
            alerts.append(self._alert("distribution", message, broken))
        return len(values), distance

    def _levels(self, levels: dict[str, int], alerts: list[Alert]) -> Distance | None:
        known = self.reference.levels
        old_total, new_total = self.reference_rows - self.reference.missing, sum(levels.values())
        if not known or not new_total:
            return None
        old, new = list(known.values()), [levels.get(level, 0) for level in known]
        # The rarer levels are compared as one.
        distance = self.test.compare(
            [*old, sum(old)], old_total, [*new, sum(new)], new_total, TOLERANCE
        )
        if distance.exceeded:
            shares = {x: (known[x] / old_total, levels.get(x, 0) / new_total) for x in known}
            level = max(shares, key=lambda x: abs(shares[x][0] - shares[x][1]))
            was, now = shares[level]
            message = f"has moved: {shown(level)} is {now:.1%} of values, against {was:.1%}"
            alerts.append(self._alert("distribution", message, now < VANISHED * was))
        return distance

    def _unknown(
        self, unknown: int, rows: int, levels: dict[str, int], alerts: list[Alert]
    ) -> Change:
        expected = self.reference.unknown
        was, now = expected / self.reference_rows, unknown / rows
        distance = self.test.compare(
            expected, self.reference_rows, unknown, rows, UNKNOWN_TOLERANCE
        )
        if now > was and distance.exceeded:
            message = f"holds a new category in {now:.1%} of rows, where {was:.1%} is usual"
            shares = {x: count / self.reference_rows for x, count in self.reference.levels.items()}
            gone = [x for x, share in shares.items() if levels.get(x, 0) / rows < VANISHED * share]
            renamed = bool(gone) and shares[gone[0]] > (now - was) / 2
            if renamed:
                message += f", as if {shown(gone[0])} had been renamed"
            alerts.append(
                self._alert("unknown", message, renamed or distance.value > ABRUPT_DISTANCE)
            )
        return Change(recorded=was, now=now)

    def _alert(self, code: Code, message: str, broken: bool) -> Alert:
        action: Action = "mend the feed" if broken else "retrain"
        return Alert(
            code=code, column=self.name, message=f"{self.name!r} {message}.", action=action
        )
