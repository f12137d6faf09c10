"""Weighted metrics for every task. Predictions are [rows, task.width], as `task` describes.

Not scikit-learn's: drift and serving run without it, and the influence functions need `Ranking`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from tabverdict.arrays import Array, Floats, Ints
from tabverdict.task import ABSOLUTE_ERRORS, Task

CALIBRATION_BINS = 10
LOWER_IS_BETTER = frozenset({"log_loss", "brier", "ece", "rmse", "mae", "wape"})
UNDEFINED_FOR_CONSTANT_TARGET = frozenset({"pr_auc", "roc_auc", "recall_at_precision", "r2"})


@dataclass(frozen=True)
class Ranking:
    """Rows from the highest score down. Equal scores form one step: no threshold splits them."""

    thresholds: Floats
    """[steps]: the distinct scores, descending."""
    steps: Ints
    """[rows]: each row's step."""

    @classmethod
    def of(cls, scores: Floats) -> "Ranking":
        negated, steps = np.unique(-scores, return_inverse=True)
        return cls(-negated, steps)

    def at(self, amounts: Array) -> Floats:
        """[steps]: the sum of the rows' `amounts` at each step."""
        return np.bincount(self.steps, amounts, len(self.thresholds)).astype(np.float64)

    def down_to(self, amounts: Array) -> Floats:
        """[steps]: their sum over the rows at or above each threshold."""
        return np.cumsum(self.at(amounts))


@dataclass(frozen=True)
class Reliability:
    """Bins of about equal weight, from the lowest prediction up."""

    predicted: Floats
    observed: Floats
    share: Floats


def ratio(numerator: Array, denominator: Array | float) -> Floats:
    """Elementwise, with zero wherever the denominator is zero."""
    return np.divide(numerator, denominator, out=np.zeros(numerator.shape), where=denominator != 0)


def significant(number: float, digits: int) -> float:
    """Rounded to significant digits, since a metric may be of any size."""
    return float(f"{number:.{digits}g}") + 0.0


def precision_recall(ranking: Ranking, target: Floats, weight: Floats) -> tuple[Floats, Floats]:
    hits = ranking.down_to(weight * target)
    return ratio(hits, ranking.down_to(weight)), ratio(hits, hits[-1])


def pr_auc(ranking: Ranking, target: Floats, weight: Floats) -> float:
    """Average precision: the step-wise area, since interpolating between points is optimistic."""
    precision, recall = precision_recall(ranking, target, weight)
    return float(np.sum(precision * np.diff(recall, prepend=0)))


def share_below(ranking: Ranking, weight: Floats) -> Floats:
    """[steps]: the share of `weight` that is ranked lower, with ties counted half."""
    at = ranking.at(weight)
    return 1 - (np.cumsum(at) - at / 2) / at.sum()


def roc_auc(ranking: Ranking, target: Floats, weight: Floats) -> float:
    beaten = share_below(ranking, weight * (1 - target))
    return float(np.average(beaten, weights=ranking.at(weight * target)))


def recall_at_precision(ranking: Ranking, target: Floats, weight: Floats, floor: float) -> float:
    precision, recall = precision_recall(ranking, target, weight)
    return float(recall[precision >= floor].max(initial=0))


def reliability(ranking: Ranking, observed: Floats, weight: Floats) -> Reliability:
    at = ranking.at(weight)
    below = share_below(ranking, weight)
    bins = np.clip(below * CALIBRATION_BINS, 0, CALIBRATION_BINS - 1).astype(np.intp)
    total = np.bincount(bins, at)
    filled = total > 0
    return Reliability(
        predicted=np.bincount(bins, at * ranking.thresholds)[filled] / total[filled],
        observed=np.bincount(bins, ranking.at(weight * observed))[filled] / total[filled],
        share=total[filled] / total.sum(),
    )


def ece(ranking: Ranking, observed: Floats, weight: Floats) -> float:
    bins = reliability(ranking, observed, weight)
    return float(np.sum(bins.share * np.abs(bins.predicted - bins.observed)))


def confusion(target: Array, decided: Array, classes: int, weight: Floats) -> Floats:
    """The weighted confusion matrix, as [actual, decided]."""
    pairs = target.astype(np.intp) * classes + decided.astype(np.intp)
    return np.bincount(pairs, weight, classes**2).astype(np.float64).reshape(classes, classes)


def macro_f1(matrix: Floats) -> float:
    """Over the classes that occur or are decided on in a confusion matrix."""
    involved = matrix.sum(axis=0) + matrix.sum(axis=1)
    return float(np.mean(ratio(2 * np.diag(matrix), involved)[involved > 0]))


def row_terms(metric: str, task: Task, predictions: Floats, target: Floats) -> Floats:
    """The terms whose mean is log_loss, brier, accuracy or mae, or the square of rmse.

    Those of wape are mae's, before the division by the target's mean size.
    """
    if metric == "log_loss":
        return task.row_losses(predictions, target)
    if metric == "accuracy":
        return (predictions.argmax(axis=1) == target).astype(np.float64)
    if task.width > 1:
        # The squared distance from the indicators, without a second [rows, classes] array.
        own = predictions[np.arange(len(target)), target.astype(np.intp)]
        return np.einsum("ij,ij->i", predictions, predictions) - 2 * own + 1
    errors = predictions[:, 0] - target
    return np.abs(errors) if metric in ABSOLUTE_ERRORS else np.square(errors)


def pinball_terms(levels: tuple[float, ...], quantiles: Floats, target: Floats) -> Floats:
    """[rows, levels]: each row's pinball loss, which the true quantile minimises."""
    excess = target[:, None] - quantiles
    return np.asarray(excess * (np.array(levels) - (excess < 0)))


def summarise(
    task: Task,
    predictions: Floats,
    target: Floats,
    weight: Floats | None = None,
    precision: float = 0.5,
) -> dict[str, float | None]:
    """The task's metrics by name. None stands for one that these rows leave undefined.

    `precision` is the floor at which a binary task's recall is reported. The rows must hold
    some weight.
    """
    weights = np.ones(len(target)) if weight is None else weight

    def mean(metric: str) -> float:
        return float(np.average(row_terms(metric, task, predictions, target), weights=weights))

    def r2() -> float:
        centred = target - np.average(target, weights=weights)
        return 1 - mean("rmse") / float(np.average(np.square(centred), weights=weights))

    def wape() -> float | None:
        size = float(np.average(np.abs(target), weights=weights))
        return mean("mae") / size if size else None

    predicted, observed = task.claims(predictions, target)
    ranking = cache(lambda: Ranking.of(predicted))
    formulas: dict[str, Callable[[], float | None]] = {
        "pr_auc": lambda: pr_auc(ranking(), target, weights),
        "roc_auc": lambda: roc_auc(ranking(), target, weights),
        "recall_at_precision": lambda: recall_at_precision(ranking(), target, weights, precision),
        "ece": lambda: ece(ranking(), observed, weights),
        "macro_f1": lambda: macro_f1(confusion(target, predictions.argmax(1), task.width, weights)),
        "rmse": lambda: mean("rmse") ** 0.5,
        "r2": r2,
        "wape": wape,
    }
    undefined = () if np.ptp(target[weights > 0]) else UNDEFINED_FOR_CONSTANT_TARGET
    return {
        name: None if name in undefined else formulas.get(name, partial(mean, name))()
        for name in task.metrics
    }
