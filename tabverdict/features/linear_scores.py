"""A linear model's score on many weak columns, which trees cannot add up for themselves."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tabverdict.arrays import Floats, Ints, sample
from tabverdict.features.linear import fit_linear
from tabverdict.features.training_rows import TrainingRows

FITTED_ROWS = 50_000


def fitted_rows(training: TrainingRows) -> Ints:
    return sample(len(training), FITTED_ROWS, training.seed)


def linear_scores(
    training: TrainingRows, matrix: Any, matrix_of: Callable[[Ints], Any], penalty: float
) -> tuple[Floats, Floats]:
    """Slopes [columns, width], and the training rows' out-of-fold scores [rows, width].

    `matrix` holds the rows of `fitted_rows`, and `matrix_of` makes it for any others.
    """
    rows, folds = fitted_rows(training), training.inner
    included = [np.isin(rows, fold.train) for fold in folds] + [np.ones(len(rows), bool)]
    weights = np.column_stack(included) * training.weight[rows, None]
    slopes, _ = fit_linear(matrix, training.task, training.target[rows], weights, penalty)

    out_of_fold = np.zeros((len(training), training.task.width), np.float32)
    for fit, fold in enumerate(folds):
        for held in np.array_split(fold.validation, len(fold.validation) // FITTED_ROWS + 1):
            part = matrix[held] if len(rows) == len(training) else matrix_of(held)
            out_of_fold[held] = part @ slopes[:, fit]
    return slopes[:, -1], out_of_fold
