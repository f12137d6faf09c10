"""Empirical influence functions: how far each row moves a metric.

Leaving out a set of rows lowers a metric by about the sum of their influences. So one pass over
the rows gives what a jackknife over rows, entities or time blocks would, without rescoring.
"""

from dataclasses import dataclass

import numpy as np

from tabverdict import metrics
from tabverdict.arrays import Floats
from tabverdict.errors import InputError
from tabverdict.metrics import Ranking, ratio
from tabverdict.models.records import OutOfFold
from tabverdict.verdict.scoring import ScoredRows, rankings, value_terms

THRESHOLD_NOISE = 1.5
"""Widens the standard error of money under cross-fitted thresholds.

A row also moves the other folds' thresholds, which can double the variance (Bengio and
Grandvalet, 2004), and the threshold that ships is yet another. benchmarks/money.py checks it.
"""


@dataclass(frozen=True)
class Estimate:
    by_seed: Floats
    """[seeds]: the metric."""
    influence: Floats
    """[rows], on the mean over the seeds. It sums to zero."""

    @property
    def mean(self) -> float:
        return float(self.by_seed.mean())


def estimate(rows: ScoredRows, result: OutOfFold, metric: str) -> Estimate:
    counted = rows.target[rows.weight > 0]
    needs_variety = metric in metrics.UNDEFINED_FOR_CONSTANT_TARGET
    if (needs_variety and not np.ptp(counted)) or (metric == "wape" and not counted.any()):
        raise InputError(
            f"Every scored row has the same target, so {metric} cannot compare the models. "
            "Use more rows or more split.folds, or choose another verdict.metric."
        )
    seeds = len(result.predictions)
    by_seed, influence = np.empty(seeds), np.zeros(len(rows.target))
    for seed in range(seeds):
        by_seed[seed], slopes = _linearise(rows, result, seed, metric)
        influence += rows.weight * slopes / seeds
    return Estimate(by_seed, influence - rows.weight * influence.sum() / rows.weight.sum())


def _linearise(rows: ScoredRows, result: OutOfFold, seed: int, metric: str) -> tuple[float, Floats]:
    """The metric, and its derivative by each row's weight."""
    predictions = result.predictions[seed].astype(np.float64, copy=False)
    if metric == "value":
        mean, slopes = _mean(value_terms(rows, result, seed), rows.weight)
        # Test rows, which have no uncalibrated scores, chose no threshold.
        return mean, slopes if result.uncalibrated is None else THRESHOLD_NOISE * slopes
    if metric in ("pr_auc", "roc_auc"):
        area_of = _pr_auc if metric == "pr_auc" else _roc_auc
        slopes = np.zeros(len(rows.target))
        mean, areas = 0.0, np.full(len(slopes), np.nan)
        for inside, ranking, share in rankings(rows, result, seed):
            area, within = area_of(ranking, rows.target[inside], rows.weight[inside])
            mean, slopes[inside], areas[inside] = mean + share * area, share * within, area
        # A positive row also adds to its period's share.
        positives = rows.target * ~np.isnan(areas)
        return mean, slopes + positives * np.nan_to_num(areas - mean) / (rows.weight @ positives)
    if metric == "macro_f1":
        return _macro_f1(predictions, rows.target, rows.weight)
    terms = metrics.row_terms(
        "rmse" if metric == "r2" else metric, rows.task, predictions, rows.target
    )
    mean, slopes = _mean(terms, rows.weight)
    if metric == "rmse":
        return mean**0.5, ratio(slopes, 2 * mean**0.5)
    if metric == "wape":
        size, size_slopes = _mean(np.abs(rows.target), rows.weight)
        return mean / size, (slopes - mean / size * size_slopes) / size
    if metric == "r2":
        centred = rows.target - np.average(rows.target, weights=rows.weight)
        variance, variance_slopes = _mean(np.square(centred), rows.weight)
        return 1 - mean / variance, (mean / variance * variance_slopes - slopes) / variance
    return mean, slopes


def _mean(terms: Floats, weight: Floats) -> tuple[float, Floats]:
    mean = float(np.average(terms, weights=weight))
    return mean, (terms - mean) / weight.sum()


def _pr_auc(ranking: Ranking, target: Floats, weight: Floats) -> tuple[float, Floats]:
    area = metrics.pr_auc(ranking, target, weight)
    precision, _ = metrics.precision_recall(ranking, target, weight)
    positives = ranking.at(weight * target)
    # A row changes the precision at every positive from its own step down. Dividing by the
    # weight that would remain makes this a true leave-one-out at the top of the ranking, where
    # the derivative alone understates it by up to half.
    remaining = np.maximum(ranking.down_to(weight) - weight.mean(), weight.mean())
    pull = positives / remaining

    def from_here_down(amounts: Floats) -> Floats:
        return np.cumsum(amounts[::-1])[::-1][ranking.steps]

    as_positive = precision[ranking.steps] - area + from_here_down(pull * (1 - precision))
    as_negative = -from_here_down(pull * precision)
    return area, np.where(target == 1, as_positive, as_negative) / positives.sum()


def _roc_auc(ranking: Ranking, target: Floats, weight: Floats) -> tuple[float, Floats]:
    """DeLong's placement values."""
    area = metrics.roc_auc(ranking, target, weight)
    positive, negative = weight * target, weight * (1 - target)
    as_positive = (metrics.share_below(ranking, negative) - area) / positive.sum()
    as_negative = (1 - metrics.share_below(ranking, positive) - area) / negative.sum()
    return area, np.where(target == 1, as_positive[ranking.steps], as_negative[ranking.steps])


def _macro_f1(predictions: Floats, target: Floats, weight: Floats) -> tuple[float, Floats]:
    actual, decided = target.astype(np.intp), predictions.argmax(axis=1)
    matrix = metrics.confusion(actual, decided, predictions.shape[1], weight)
    involved = matrix.sum(axis=0) + matrix.sum(axis=1)
    reward = ratio(np.full(len(involved), 2), involved)
    cost = ratio(reward * np.diag(matrix), involved)
    slopes = (actual == decided) * reward[actual] - cost[actual] - cost[decided]
    return metrics.macro_f1(matrix), slopes / np.count_nonzero(involved)
