"""A linear model's score on many weak columns, which trees cannot add up for themselves."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from tabverdict.arrays import Floats, Ints, sample
from tabverdict.features.training_rows import TrainingRows
from tabverdict.task import Task

FITTED_ROWS = 50_000
ITERATIONS = 40

# Later iterations change no score that matters. Fits run in threads, where a filter for one
# block would not be safe.
warnings.filterwarnings("ignore", category=ConvergenceWarning)


def fit_linear(
    matrix: Any, task: Task, target: Floats, weight: Floats, penalty: float
) -> tuple[Floats, Floats]:
    """Ridge or logistic regression: slopes [columns, width] and intercepts [width]."""
    slopes = np.zeros((matrix.shape[1], task.width))
    intercepts = task.scores(task.base_prediction(target))
    if len(np.unique(target[weight > 0])) < 2:
        return slopes, intercepts
    if not task.classes:
        # The matrix may be float32, which suits only a standardised target.
        ridge = Ridge(penalty, solver="lsqr", max_iter=ITERATIONS)
        ridge.fit(matrix, (target - intercepts) / (spread := target.std()), weight)
        return spread * (slopes + ridge.coef_[:, None]), intercepts + spread * ridge.intercept_
    model = LogisticRegression(C=1 / penalty, max_iter=ITERATIONS).fit(matrix, target, weight)
    # A class that these rows lack keeps a score far below the others'. Of two, the first is zero.
    intercepts[model.classes_.astype(int) % task.width] = 0
    fitted = model.classes_[-len(model.coef_) :].astype(int) % task.width
    slopes[:, fitted], intercepts[fitted] = model.coef_.T, model.intercept_
    return slopes, intercepts


def fitted_rows(training: TrainingRows) -> Ints:
    return sample(len(training), FITTED_ROWS, training.seed)


def linear_scores(
    training: TrainingRows, matrix: Any, matrix_of: Callable[[Ints], Any], penalty: float
) -> tuple[Floats, Floats]:
    """Slopes [columns, width], and the training rows' out-of-fold scores [rows, width].

    `matrix` holds the rows of `fitted_rows`, and `matrix_of` makes it for any others.
    """
    rows = fitted_rows(training)
    target, weight = training.target[rows], training.weight[rows]

    def slopes(among: Ints) -> Floats:
        return fit_linear(matrix[among], training.task, target[among], weight[among], penalty)[0]

    out_of_fold = np.zeros((len(training), training.task.width), np.float32)
    for fold in training.inner:
        if len(among := np.flatnonzero(np.isin(rows, fold.train))):
            fitted = slopes(among)
            for batch in np.array_split(fold.validation, len(fold.validation) // FITTED_ROWS + 1):
                inputs = matrix[batch] if len(rows) == len(training) else matrix_of(batch)
                out_of_fold[batch] = inputs @ fitted
    return slopes(np.arange(len(rows))), out_of_fold
