"""Summarise how predictions meet their labels, for the out-of-fold rows and for new ones."""

from collections.abc import Sequence

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.metrics import Ranking, roc_auc, row_terms, summarise
from tabverdict.runtime.card import Moments, Performance, ScoreReference
from tabverdict.task import Task


def moments(values: Floats) -> Moments:
    return Moments(mean=float(values.mean()), deviation=float(values.std()))


def performance_terms(
    task: Task, predictions: Floats, target: Floats, scores: Sequence[ScoreReference]
) -> Floats:
    """[rows, 1 + 2 * width]: each row's part in the loss, the biases and the slopes."""
    residuals = task.indicators(target) - predictions
    means, deviations = np.transpose([(x.moments.mean, x.moments.deviation or 1) for x in scores])
    # Squared errors are too heavy-tailed to compare on a few hundred rows.
    loss = row_terms("mae" if task.kind == "regression" else "log_loss", task, predictions, target)
    return np.column_stack([loss, residuals, residuals * (predictions - means) / deviations])


def measure_performance(
    task: Task, predictions: Floats, target: Floats, scores: Sequence[ScoreReference]
) -> Performance:
    loss, *rest = map(moments, performance_terms(task, predictions, target, scores).T)
    return Performance(
        metrics=summarise(task, predictions, target),
        discrimination=_discrimination(task, predictions, task.indicators(target)),
        loss=loss,
        bias=rest[: task.width],
        slope=rest[task.width :],
    )


def _discrimination(task: Task, predictions: Floats, truth: Floats) -> float:
    """Correlation for a value; otherwise the Gini coefficient, averaged over classes by share."""
    if task.kind == "regression":
        varies = np.ptp(predictions) > 0 and np.ptp(truth) > 0
        return float(np.corrcoef(predictions[:, 0], truth[:, 0])[0, 1]) if varies else 0.0
    shares = truth.mean(axis=0)
    present = np.flatnonzero((shares > 0) & (shares < 1))
    if not len(present):
        return 0.0
    weight = np.ones(len(truth))
    areas = [roc_auc(Ranking.of(predictions[:, k]), truth[:, k], weight) for k in present]
    return float(2 * np.average(areas, weights=shares[present]) - 1)
