"""Platt scaling for two classes, and a temperature for more."""

from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Floats, sample
from tabverdict.task import Task

FITTED_CELLS = 500_000
NEWTON_STEPS = 25
RIDGE = 2.0
"""Pulls towards no change, which keeps the fit finite when the classes do not overlap."""
PRICE_OF_A_PARAMETER = 2.0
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
    if task.kind == "regression" or method == "none":
        return Calibrator()
    rows = sample(len(target), FITTED_CELLS // task.width, seed=0)
    scores, target, weight = scores[rows], target[rows], weight[rows] / (weight[rows].mean() or 1)

    def priced_loss(candidate: tuple[Calibrator, int]) -> float:
        calibrator, parameters = candidate
        losses = task.row_losses(calibrator.predictions(task, scores), target)
        return float(weight @ losses) + PRICE_OF_A_PARAMETER * parameters

    candidates = [(Calibrator(), 0)] if method == "auto" else []
    if task.kind == "binary":
        candidates.append((Calibrator("Platt", *_newton(task, scores, target, weight, True)), 2))
    else:
        plain, shifted = (_newton(task, scores, target, weight, free) for free in (False, True))
        candidates.append((Calibrator("temperature", *plain), 1))
        # Offsets undo class weights, which a temperature cannot.
        candidates.append((Calibrator("temperature and class offsets", *shifted), task.width))
    return min(candidates, key=priced_loss)[0]


def _newton(
    task: Task, scores: Floats, target: Floats, weight: Floats, with_offsets: bool
) -> tuple[float, Floats]:
    truth, weights = task.indicators(target), weight[:, None]
    identity = np.append(1.0, np.zeros(task.width))
    free = slice(None if with_offsets else 1)

    def loss(values: Floats) -> float:
        losses = task.row_losses(task.predictions(scores * values[0] + values[1:]), target)
        return float(weight @ losses + RIDGE / 2 * np.sum((values - identity) ** 2))

    values, current = identity, loss(identity)
    for _ in range(NEWTON_STEPS):
        p = task.predictions(scores * values[0] + values[1:])
        errors = weights * (p - truth)
        gradient = np.append(np.sum(errors * scores), errors.sum(axis=0))
        spread = weights * p * (scores - np.sum(p * scores, axis=1, keepdims=True))
        hessian = RIDGE * np.eye(len(values))
        hessian[0] += np.append(np.sum(spread * scores), spread.sum(axis=0))
        hessian[1:, 0] = hessian[0, 1:]
        hessian[1:, 1:] += np.diag(np.sum(weights * p, axis=0)) - (weights * p).T @ p
        step = np.zeros(len(values))
        step[free] = np.linalg.solve(
            hessian[free, free], (gradient + RIDGE * (values - identity))[free]
        )
        while np.abs(step).max() > 1e-4 and (lower := loss(values - step)) > current:
            step /= 2
        if np.abs(step).max() <= 1e-4:
            break
        values, current = values - step, lower
    return max(float(values[0]), SMALLEST_SCALE), values[1:]
