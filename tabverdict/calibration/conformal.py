"""Split-conformal intervals and quantiles around a regression model's predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from tabverdict.arrays import Bools, Floats, sample
from tabverdict.metrics import ratio
from tabverdict.split.rule import period_starts

POWERS = (0.25, 0.5, 0.75, 1.0)
"""Errors grow as those of counts do at 0.5, and in proportion to the prediction at 1."""
FLOOR_SHARES = (0.5, 0.05, 0.005, 0.0005)
"""Of the target's mean size. Below its floor, a smaller prediction is no more exact."""
GROWTHS = (0.0, 0.25, 0.5, 0.75, 0.9, 0.97)
PENALTY = 2.0
"""For each of power and growth, as in Akaike's criterion, so that neither comes from noise."""
SHAPE_ROWS = 10_000
PERIODS = 6


@dataclass(frozen=True)
class Scale:
    """How large a row's error is expected to be, up to a constant.

    It is max(|prediction|, floor) ** power * sqrt(1 - growth + growth * lead / longest_lead),
    since the variance of noise on a random walk is linear in the lead.
    """

    power: float = 0.0
    floor: float = 1.0
    growth: float = 0.0
    longest_lead: float = 1.0

    def of(self, prediction: Floats, leads: Floats | None) -> Floats:
        size = np.maximum(np.abs(prediction), self.floor) ** self.power
        if leads is None:
            return size
        return size * np.sqrt(1 - self.growth + self.growth * leads / self.longest_lead)


@dataclass(frozen=True)
class Conformal:
    """Each bound and quantile is the prediction plus a multiple of its scale, within bounds."""

    scale: Scale
    radius: float
    offsets: Floats
    """The quantiles' multiples. They ascend, so quantiles never cross."""
    bounds: tuple[float, float]
    """They hold the prediction too."""

    def interval(self, prediction: Floats, leads: Floats | None = None) -> Floats:
        return self._shifted(prediction, leads, np.array([-self.radius, self.radius]))

    def quantiles(self, prediction: Floats, leads: Floats | None = None) -> Floats:
        return self._shifted(prediction, leads, self.offsets)

    def _shifted(self, prediction: Floats, leads: Floats | None, multiples: Floats) -> Floats:
        prediction = np.clip(prediction, *self.bounds)
        shifts = np.outer(self.scale.of(prediction, leads), multiples)
        return np.clip(prediction[:, None] + shifts, *self.bounds)


def fit_conformal(
    prediction: Floats,
    target: Floats,
    weight: Floats,
    coverage: float,
    declared: tuple[float | None, float | None] = (None, None),
    quantiles: Sequence[float] = (),
    times: Floats | None = None,
    leads: Floats | None = None,
) -> Conformal:
    """Where no minimum is `declared`, it is zero for a target that was never negative."""
    lowest, highest = declared
    if lowest is None:
        lowest = 0.0 if target.min() >= 0 else -np.inf
    bounds = lowest, np.inf if highest is None else highest
    prediction = np.clip(prediction, *bounds)
    weight = weight if weight.any() else np.ones(len(weight))
    scale = _best_scale(prediction, target, weight, coverage, leads)
    residuals = (target - prediction) / scale.of(prediction, leads)
    errors = np.abs(residuals)
    level = coverage * (len(errors) + 1) / len(errors)
    if times is not None:
        covered = errors <= _quantile(errors, coverage, weight)
        level += min(_error_between_periods(covered, weight, times), (1 - coverage) / 2)
    radius = float(_quantile(errors, min(level, 1), weight))
    return Conformal(scale, radius, _quantile(residuals, quantiles, weight), bounds)


def _quantile(values: Floats, levels: float | Sequence[float], weight: Floats) -> Floats:
    return np.asarray(np.quantile(values, levels, weights=weight, method="inverted_cdf"))


def _best_scale(
    prediction: Floats, target: Floats, weight: Floats, coverage: float, leads: Floats | None
) -> Scale:
    typical = float(np.abs(target).mean()) or 1.0
    rows = np.flatnonzero(weight)
    rows = rows[sample(len(rows), SHAPE_ROWS, seed=0)]
    prediction, weight = prediction[rows], weight[rows] / weight[rows].sum()
    errors = np.abs(target[rows] - prediction)
    some_leads = None if leads is None else leads[rows]

    def scaled_interval_score(scale: Scale) -> float:
        """The interval score in each row's own unit, so that small series count like large ones.

        The logarithms make it the same for any constant factor (Bolin and Wallin, 2023).
        """
        sizes = scale.of(prediction, some_leads)
        scaled = errors / sizes
        radius = _quantile(scaled, coverage, weight)
        score = radius + weight @ np.maximum(scaled - radius, 0) / (1 - coverage)
        penalty = PENALTY * np.count_nonzero([scale.power, scale.growth]) / len(rows)
        return float(weight @ np.log(sizes) + np.log(score) + penalty) if score else -np.inf

    shapes = [Scale(x, share * typical) for x, share in product(POWERS, FLOOR_SHARES)]
    best = min([Scale(), *shapes], key=scaled_interval_score)
    if leads is None:
        return best
    grown = (replace(best, growth=x, longest_lead=float(leads.max())) for x in GROWTHS)
    return min(grown, key=scaled_interval_score)


def _error_between_periods(covered: Bools, weight: Floats, times: Floats) -> float:
    """The standard error of the coverage, when whole periods are easy or hard together.

    Rows of one period share their shocks, so many rows still say little of the next period.
    """
    starts = period_starts(times, np.arange(1, PERIODS) / PERIODS)
    periods = np.searchsorted(starts, times, "right")
    totals = np.bincount(periods, weight)
    shares = ratio(np.bincount(periods, weight * covered), totals)[totals > 0]
    return float(shares.std(ddof=1) / np.sqrt(len(shares))) if len(shares) > 1 else 0.0
