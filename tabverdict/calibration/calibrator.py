"""Platt scaling for two classes, and a temperature for more."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize

from tabverdict.arrays import Floats, sample
from tabverdict.task import Task

FITTED_CELLS = 500_000
RIDGE = 2.0
"""Pulls towards no change, which keeps the fit finite when the classes do not overlap."""
PENALTY_PER_PARAMETER = 2.0
"""In log likelihood. Twice Akaike's, since a needless calibrator often makes log loss worse."""
SMALLEST_SCALE = 1e-3
"""A calibrator never reverses a model's ranking, nor so its monotone constraints."""


@dataclass(frozen=True)
class Calibrator:
    name: str = "none"
    scale: float = 1.0
    offsets: Floats | float = 0.0

    def predictions(self, task: Task, scores: Floats) -> Floats:
        return task.predictions(scores * self.scale + self.offsets)


def fit_calibrator(
    task: Task, scores: Floats, target: Floats, weight: Floats, method: str
) -> Calibrator:
    if not task.classes or method == "none":
        return Calibrator()
    rows = sample(len(target), FITTED_CELLS // task.width, seed=0)
    scores, target, weight = scores[rows], target[rows], weight[rows] / (weight[rows].mean() or 1)

    def information_criterion(candidate: tuple[Calibrator, int]) -> float:
        calibrator, parameters = candidate
        losses = task.row_losses(calibrator.predictions(task, scores), target)
        return float(weight @ losses) + PENALTY_PER_PARAMETER * parameters

    fit = partial(_maximum_likelihood, task, scores, target, weight)
    candidates = [(Calibrator(), 0)] if method == "auto" else []
    if task.kind == "binary":
        candidates.append((Calibrator("Platt", *fit(with_offsets=True)), 2))
    else:
        plain, shifted = fit(with_offsets=False), fit(with_offsets=True)
        candidates.append((Calibrator("temperature", *plain), 1))
        # Offsets undo class weights, which a temperature cannot.
        candidates.append((Calibrator("temperature and class offsets", *shifted), task.width))
    return min(candidates, key=information_criterion)[0]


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
