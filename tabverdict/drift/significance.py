"""When a difference between two samples is both real and large enough to act on."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from tabverdict.arrays import Floats
from tabverdict.drift.findings import Distance
from tabverdict.runtime.card import Histogram, Reference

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
class ShareTest:
    critical: float

    @classmethod
    def of(cls, reference: Reference) -> "ShareTest":
        shares = sum(len(score.histogram.edges) for score in reference.scores)
        for column in reference.columns.values():
            shares += 2 + len(column.histogram.edges if column.histogram else column.levels)
        return cls(critical_value(shares))

    def compare(
        self, old: ArrayLike, old_total: int, new: ArrayLike, new_total: int, tolerance: float
    ) -> Distance:
        """The largest difference between shares, given as counts.

        On the arcsine scale a share's sampling error depends on the number of rows alone. The
        limit is that error for a few rows, and tends to the tolerance for many.
        """

        def gaps(padding: float) -> Floats:
            return np.abs(_angle(old, old_total, padding) - _angle(new, new_total, padding))

        # Anscombe's 3/8 stops a count of zero from overstating a gap, but must not create one.
        value = np.minimum(gaps(0), gaps(3 / 8)).max()
        noise = self.critical * math.sqrt(1 / old_total + 1 / new_total)
        return Distance(value=round(float(value), 4), limit=round(math.hypot(tolerance, noise), 4))

    def compare_bins(self, old: Histogram, counts: ArrayLike, tolerance: float) -> Distance:
        before, after = np.cumsum(old.counts), np.cumsum(counts)
        return self.compare(before, before[-1], after, after[-1], tolerance)


def _angle(counts: ArrayLike, total: int, padding: float) -> Floats:
    return 2 * np.arcsin(np.sqrt((np.asarray(counts) + padding) / (total + 2 * padding)))
