"""When a difference between two samples is both real and large enough to act on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from tabverdict.arrays import Floats
from tabverdict.drift.findings import Bar, Distance
from tabverdict.drift.periods import angle, seen_range
from tabverdict.runtime.card import Histogram, Range, Reference

FALSE_ALARM_RATE = 0.015
"""For all of a report's shares together, and again for its checks on labels."""

# In Cohen's h, by which 0.2 is a small effect: 50% to 60%, 5% to 10%, or 0% to 1%.
TOLERANCE = 0.2
UNKNOWN_TOLERANCE = 0.1
SCORE_TOLERANCE = 0.3
"""Wider, because the recorded scores are the fold models' and not the shipped model's."""


def critical_value(comparisons: int) -> float:
    """In standard errors, two-sided, with Bonferroni's correction."""
    return -NormalDist().inv_cdf(FALSE_ALARM_RATE / (2 * comparisons))


@dataclass(frozen=True)
class Gap:
    """Of several shares, the one that lies furthest outside what training saw."""

    distance: Distance
    position: int
    recorded: float
    nearest: float
    """The share of the period that came closest to `now`."""
    now: float

    @property
    def in_training(self) -> str:
        overall, nearest = f"{self.recorded:.1%}", f"{self.nearest:.1%}"
        if overall == nearest:
            return f"{overall} in training"
        side = "most" if self.now > self.nearest else "least"
        return f"{overall} in training and at {side} {nearest} in any part of it"

    def bar(self, label: str) -> Bar:
        return Bar(label=label, recorded=self.recorded, now=self.now)


@dataclass(frozen=True)
class ShareTest:
    critical: float
    span: float
    """The time that the new rows cover."""

    @classmethod
    def of(cls, reference: Reference, span: float) -> "ShareTest":
        shares = sum(len(score.histogram.edges) for score in reference.scores)
        for column in reference.columns.values():
            shares += 2 + len(column.histogram.edges if column.histogram else column.levels)
        return cls(critical_value(shares), span)

    def limit(self, tolerance: float, old_total: int, new_total: int) -> float:
        """The sampling error for a few rows, tending to the tolerance for many."""
        return math.hypot(tolerance, self.critical * math.sqrt(1 / old_total + 1 / new_total))

    def compare(
        self,
        old: ArrayLike,
        old_total: int,
        new: ArrayLike,
        new_total: int,
        tolerance: float,
        ranges: Sequence[Range] = (),
    ) -> Gap:
        """Shares are given as counts. Each is held against the nearest that a period showed."""
        recorded, now = np.divide(old, old_total), np.divide(new, new_total)
        nearest = np.clip(now, *seen_range(recorded, ranges, self.span))

        def gaps(padding: float) -> Floats:
            before, after = (
                angle((shares * total + padding) / (total + 2 * padding))
                for shares, total in ((nearest, old_total), (now, new_total))
            )
            return np.abs(before - after)

        # Anscombe's 3/8 stops a count of zero from overstating a gap, but must not create one.
        values = np.minimum(gaps(0), gaps(3 / 8))
        worst, limit = int(values.argmax()), self.limit(tolerance, old_total, new_total)
        distance = Distance(value=round(float(values[worst]), 4), limit=round(limit, 4))
        return Gap(distance, worst, recorded[worst], nearest[worst], now[worst])

    def compare_bins(
        self, old: Histogram, counts: ArrayLike, tolerance: float, ranges: Sequence[Range]
    ) -> Gap:
        before, after = np.cumsum(old.counts), np.cumsum(counts)
        return self.compare(before[:-1], before[-1], after[:-1], after[-1], tolerance, ranges)
