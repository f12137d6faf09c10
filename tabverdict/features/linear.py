"""Ridge and logistic regression on a dense or sparse matrix."""

from typing import Any

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.task import Task

ITERATIONS = 40
MEMORY = 6


def fit_linear(
    matrix: Any, task: Task, target: Floats, weights: Floats, penalty: float
) -> tuple[Floats, Floats]:
    """Fit once for each column of `weights` [rows, fits], in one pass over `matrix` a step.

    Returns slopes [columns, fits, width] and intercepts [fits, width].
    """
    from scipy.optimize import minimize

    rows, columns = matrix.shape
    shape = (columns + 1, weights.shape[1], task.width)
    centre, spread = task.scores(task.base_prediction(target)), 1.0
    if task.kind == "regression":
        spread = float(target.std()) or 1.0
        target = (target - centre) / spread
    start = 0.0 if task.kind == "regression" else centre
    truth = task.indicators(target)[:, None, :]
    # Keeps the intercept's curvature near that of a slope.
    intercept_scale = 1 / np.sqrt(columns)
    halve = 0.5 if task.kind == "regression" else 1.0

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        slopes, intercepts = np.split(flat.reshape(columns + 1, -1), [columns])
        scores = matrix @ slopes.astype(matrix.dtype) + intercepts * intercept_scale
        predictions = task.predictions(scores.reshape(rows, *shape[1:]) + start)
        loss = sum(
            halve * weight @ task.row_losses(predictions[:, fit], target)
            for fit, weight in enumerate(weights.T)
        )
        errors = ((predictions - truth) * weights[..., None]).reshape(rows, -1)
        for_slopes = matrix.T @ errors.astype(matrix.dtype) + penalty * slopes
        gradient = np.vstack([for_slopes, errors.sum(axis=0) * intercept_scale])
        return float(loss + penalty / 2 * np.sum(slopes**2)), gradient.ravel()

    options = {"maxiter": ITERATIONS, "maxcor": MEMORY, "ftol": 1e-4}
    flat = np.zeros(np.prod(shape))
    found = minimize(loss_and_gradient, flat, jac=True, method="L-BFGS-B", options=options)
    solution = found.x.reshape(shape) * spread
    return solution[:-1], solution[-1] * intercept_scale + centre
