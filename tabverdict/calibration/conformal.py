"""Split-conformal intervals around a regression model's predictions."""

from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Floats

POWERS = (0.0, 0.5, 1.0)
"""Errors stay level, grow as counts' do, or grow in proportion to the prediction."""
FLOOR_SHARE = 0.05


@dataclass(frozen=True)
class Conformal:
    """prediction +- radius * max(prediction, floor) ** power, and no lower than `lowest`."""

    radius: float
    power: float = 0.0
    floor: float = 1.0
    lowest: float = -np.inf
    """Zero for a target that was never negative. It bounds the prediction too."""

    def interval(self, prediction: Floats) -> Floats:
        half = self.radius * np.maximum(prediction, self.floor) ** self.power
        return np.maximum(np.column_stack([prediction - half, prediction + half]), self.lowest)


def fit_conformal(prediction: Floats, target: Floats, weight: Floats, coverage: float) -> Conformal:
    """The shape with the best interval score among those that reach the coverage."""
    errors = np.abs(target - prediction)
    level = min(coverage * (len(errors) + 1) / len(errors), 1)
    weights = weight if weight.any() else None

    def radius(scaled: Floats) -> float:
        return float(np.quantile(scaled, level, weights=weights, method="inverted_cdf"))

    if target.min() < 0 or not target.any():
        return Conformal(radius(errors))
    floor = FLOOR_SHARE * float(target.mean())
    shapes = [
        Conformal(radius(errors / np.maximum(prediction, floor) ** power), power, floor, 0.0)
        for power in POWERS
    ]

    def interval_score(shape: Conformal) -> float:
        """Width alone would favour a shape that spends all its misses on the largest values."""
        low, high = shape.interval(prediction).T
        missed_by = np.maximum(low - target, 0) + np.maximum(target - high, 0)
        return float(np.average(high - low + 2 / (1 - coverage) * missed_by, weights=weights))

    return min(shapes, key=interval_score)
