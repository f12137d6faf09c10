"""Split-conformal intervals around a regression model's predictions."""

from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Floats

POWERS = (0.0, 0.5, 1.0)
"""Errors stay level, grow as counts' do, or grow in proportion to the prediction."""
FLOOR_SHARE = 0.05


@dataclass(frozen=True)
class Conformal:
    """prediction +- radius * max(|prediction|, floor) ** power, within the target's bounds."""

    radius: float
    power: float
    floor: float
    bounds: tuple[float, float]
    """They hold the prediction too."""

    def interval(self, prediction: Floats) -> Floats:
        prediction = np.clip(prediction, *self.bounds)
        half = self.radius * np.maximum(np.abs(prediction), self.floor) ** self.power
        return np.clip(np.column_stack([prediction - half, prediction + half]), *self.bounds)


def fit_conformal(
    prediction: Floats,
    target: Floats,
    weight: Floats,
    coverage: float,
    declared: tuple[float | None, float | None] = (None, None),
) -> Conformal:
    """The shape with the best interval score among those that reach the coverage.

    Where no minimum is `declared`, it is zero for a target that was never negative.
    """
    lowest, highest = declared
    if lowest is None:
        lowest = 0.0 if target.min() >= 0 else -np.inf
    bounds = lowest, np.inf if highest is None else highest
    prediction = np.clip(prediction, *bounds)
    errors = np.abs(target - prediction)
    level = min(coverage * (len(errors) + 1) / len(errors), 1)
    weights = weight if weight.any() else None

    def radius(scaled: Floats) -> float:
        return float(np.quantile(scaled, level, weights=weights, method="inverted_cdf"))

    floor = FLOOR_SHARE * float(np.abs(target).mean()) or 1.0
    size = np.maximum(np.abs(prediction), floor)
    shapes = [Conformal(radius(errors / size**power), power, floor, bounds) for power in POWERS]

    def interval_score(shape: Conformal) -> float:
        """Width alone would favour a shape that spends all its misses on the largest values."""
        low, high = shape.interval(prediction).T
        missed_by = np.maximum(low - target, 0) + np.maximum(target - high, 0)
        return float(np.average(high - low + 2 / (1 - coverage) * missed_by, weights=weights))

    return min(shapes, key=interval_score)
