"""Platt scaling for two classes, and a temperature for more."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from tabverdict.arrays import Floats, Ints, sample
from tabverdict.split.rule import Fold
from tabverdict.task import Task

FITTED_CELLS, VALIDATED_CELLS = 500_000, 100_000
TEMPERATURE, WITH_OFFSETS = "temperature", "temperature and class offsets"
RIDGE = 2.0
"""Pulls towards no change, which keeps the fit finite when the classes do not overlap."""
PENALTY_PER_PARAMETER = 2.0
"""In log likelihood. Twice Akaike's, since a needless calibrator often makes log loss worse."""
SMALLEST_SCALE = 1e-3
"""A calibrator never reverses a model's ranking, nor so its monotone constraints."""

FoldsOf = Callable[[Ints], Sequence[Fold]]
"""Folds of positions within these rows, which obey the split's rule."""


@dataclass(frozen=True)
class Calibrator:
    name: str = "none"
    scale: float = 1.0
    offsets: Floats | float = 0.0

    def predictions(self, task: Task, scores: Floats) -> Floats:
        return task.predictions(scores * self.scale + self.offsets)


def fit_calibrator(
    task: Task, scores: Floats, target: Floats, weight: Floats, method: str, folds_of: FoldsOf
) -> Calibrator:
    """`auto` keeps a calibrator only if it pays for its parameters, and also out of fold."""
    if not task.classes or method == "none":
        return Calibrator()
    weight = weight / (weight.mean() or 1)

    def fit(name: str, rows: Ints) -> Calibrator:
        found = _maximum_likelihood(
            task, scores[rows], target[rows], weight[rows], name != TEMPERATURE
        )
        return Calibrator(name, *found)

    def gain(calibrator: Calibrator, rows: Ints) -> float:
        """In log likelihood, over leaving the scores as they are."""
        before, after = (
            task.row_losses(x.predictions(task, scores[rows]), target[rows])
            for x in (Calibrator(), calibrator)
        )
        return float(weight[rows] @ (before - after))

    def holds_out_of_fold(name: str) -> bool:
        """By a standard error. A base rate that swings makes the past a poor guide."""
        some = sample(len(target), VALIDATED_CELLS // task.width, seed=0)
        gains = [gain(fit(name, some[x.train]), some[x.validation]) for x in folds_of(some)]
        return len(gains) < 2 or np.mean(gains) > np.std(gains, ddof=1) / np.sqrt(len(gains))

    # Offsets undo class weights, which a temperature cannot.
    parameters = {"Platt": 2} if task.width == 1 else {TEMPERATURE: 1, WITH_OFFSETS: task.width}
    rows = sample(len(target), FITTED_CELLS // task.width, seed=0)
    fitted = {name: fit(name, rows) for name in parameters}
    net = {
        name: gain(fitted[name], rows) - PENALTY_PER_PARAMETER * n for name, n in parameters.items()
    }
    for name in sorted(net, key=net.__getitem__, reverse=True):
        if method == "scale" or (net[name] > 0 and holds_out_of_fold(name)):
            return fitted[name]
    return Calibrator()


def _maximum_likelihood(
    task: Task, scores: Floats, target: Floats, weight: Floats, with_offsets: bool
) -> tuple[float, Floats]:
    truth, identity = task.indicators(target), np.append(1.0, np.zeros(task.width))

    def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        predictions, change = task.predictions(scores * values[0] + values[1:]), values - identity
        loss = weight @ task.row_losses(predictions, target) + RIDGE / 2 * change @ change
        errors = weight[:, None] * (predictions - truth)
        return float(loss), np.append(np.sum(errors * scores), errors.sum(axis=0)) + RIDGE * change

    bounds = [(SMALLEST_SCALE, None), *[(None, None) if with_offsets else (0, 0)] * task.width]
    found = minimize(loss_and_gradient, identity, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(found[0]), found[1:]
