"""Reference models, which give the scores a scale. None of them ships."""

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats
from tabverdict.features.linear import fit_linear
from tabverdict.features.store import FoldData, Matrices
from tabverdict.split.plan import Plan
from tabverdict.table.schema import Schema
from tabverdict.task import MedianRegression, Task

FITTED_CELLS = 4_000_000
PENALTY = 3.0


def constant_scores(fold: FoldData, rows: int) -> Floats:
    return np.tile(fold.layout.task.scores(np.array(fold.layout.average)), (rows, 1))


def median_scores(labels: pa.Table, schema: Schema, plan: Plan) -> Floats:
    """Each fold's best constant under absolute error, for all of `plan.validation_rows`."""
    target, name = labels[schema.target.column].to_numpy(), schema.column_with("weight")
    weight = labels[name].to_numpy() if name else np.ones(len(target))
    medians = [
        MedianRegression().base_prediction(target[x.train], weight[x.train]) for x in plan.folds
    ]
    return np.repeat(medians, [len(fold.validation) for fold in plan.folds], axis=0)


def linear_scores(fold: FoldData) -> Floats:
    """Ridge or logistic regression on the networks' dense inputs and one-hot codes."""
    layout = fold.layout

    def design(rows: Matrices) -> Floats:
        codes = enumerate(layout.codes)
        hot = [rows.codes[:, [i]] == np.arange(x.levels) for i, x in codes if not x.embedding]
        return np.hstack([rows.features, *hot], dtype=np.float32)

    stride = fold.training_rows * len(layout.features) // FITTED_CELLS + 1
    rows = fold.training(scaled=True, rows=slice(None, None, stride))
    matrix = design(rows)
    centre = matrix.mean(axis=0)
    slopes, intercepts = fit_linear(matrix - centre, layout.task, rows.target, rows.weight, PENALTY)
    scores = (design(fold.validation(scaled=True)) - centre) @ slopes + intercepts
    factor, offset = fold.units()
    return scores * factor[:, None] + offset[:, None]


def incumbent_scores(task: Task, column: Floats, target: Floats) -> Floats:
    """An existing score on the scale that a calibrator expects. A blank gets a placeholder."""
    if np.isnan(column).all():
        return np.zeros((len(column), 1))
    column = np.where(np.isnan(column), np.nanmedian(column), column)[:, None]
    if not task.classes:
        return column
    if column.min() >= 0 and column.max() <= 1:
        scores = task.scores(column)
    else:
        scores = (column - column.mean()) / (column.std() or 1)
    # A credit score falls as risk rises. Its direction is a convention, not a fitted figure.
    return scores if np.sum((scores[:, 0] - scores.mean()) * target) >= 0 else -scores
