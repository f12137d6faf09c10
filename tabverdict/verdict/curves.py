"""The curves of the page and of `dvc plots`, thinned to a size that does not grow with the rows."""

import numpy as np

from tabverdict import metrics
from tabverdict.arrays import Floats
from tabverdict.calibration.threshold import added_value, realised_values
from tabverdict.metrics import Ranking, significant
from tabverdict.models.records import OutOfFold
from tabverdict.verdict.evaluation import Curve, Decile
from tabverdict.verdict.scoring import VALUE_ROWS, ScoredRows, rankings

POINTS = 100
GRID = np.linspace(0, 1, POINTS + 1)


def rounded_curve(x: Floats, y: Floats) -> Curve:
    return Curve(x=[significant(value, 6) for value in x], y=[significant(value, 6) for value in y])


def model_curves(rows: ScoredRows, result: OutOfFold) -> dict[str, Curve]:
    """Each kind of curve that fits the task, for the first seed."""
    predicted, observed = rows.task.claims(result.predictions[0], rows.target)
    ranking = Ranking.of(predicted)
    bins = metrics.reliability(ranking, observed, rows.weight)
    curves = {"reliability": rounded_curve(bins.predicted, bins.observed)}
    if rows.task.tradeoff == "errors":
        errors = np.abs(predicted - observed)
        sizes = np.quantile(errors, GRID[:-1], weights=rows.weight, method="inverted_cdf")
        return curves | {"errors": rounded_curve(sizes, GRID[:-1])}

    # Precision against the share of rows decided (confidence), or against recall.
    by_confidence = rows.task.tradeoff == "confidence"
    ranked = (
        [(np.arange(len(observed)), ranking, 1)] if by_confidence else rankings(rows, result, 0)
    )
    mean_precision = np.zeros(POINTS)
    for inside, order, share in ranked:
        precision, recall = metrics.precision_recall(order, observed[inside], rows.weight[inside])
        across = order.down_to(rows.weight) if by_confidence else recall
        mean_precision += share * precision[np.searchsorted(across, GRID[1:] * across[-1])]
    curves[rows.task.tradeoff] = rounded_curve(GRID[1:], mean_precision)
    if rows.values is not None:
        none_flagged = np.sum(rows.weight * realised_values(rows.values, rows.target, False))
        totals = none_flagged + np.append(
            0, added_value(ranking, rows.target, rows.values, rows.weight)
        )
        # The quantiles matter for a rare class, whose scores all lie within the first hundredth.
        thresholds = np.union1d(GRID, np.quantile(predicted, GRID[::2]))
        reached = np.searchsorted(-ranking.thresholds, -thresholds, side="right")
        curves["value"] = rounded_curve(
            thresholds, totals[reached] * VALUE_ROWS / rows.weight.sum()
        )
    return curves


def deciles(rows: ScoredRows, result: OutOfFold) -> list[Decile]:
    """Rows with equal predictions are shared evenly among the deciles that they span."""
    predicted, observed = rows.task.claims(result.predictions[0], rows.target)
    ranking = Ranking.of(predicted)
    cumulative = np.append(0, ranking.down_to(rows.weight))
    edges = np.linspace(0, cumulative[-1], 11)

    def means(amounts: Floats) -> Floats:
        totals = np.interp(edges, cumulative, np.append(0, ranking.down_to(rows.weight * amounts)))
        return np.diff(totals) / np.diff(edges)

    pairs = zip(means(predicted), means(observed), strict=True)
    return [Decile(predicted=mean, observed=seen) for mean, seen in pairs]


def confusion_matrix(rows: ScoredRows, result: OutOfFold) -> list[list[float]] | None:
    """As [actual][decided], for the first seed."""
    if not rows.task.classes:
        return None
    decided = result.predictions[0].argmax(axis=1) if result.flagged is None else result.flagged[0]
    return metrics.confusion(rows.target, decided, len(rows.task.classes), rows.weight).tolist()
