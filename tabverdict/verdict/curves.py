"""The curves of the page and of `dvc plots`, thinned to a size that does not grow with the rows."""

import numpy as np

from tabverdict import metrics
from tabverdict.arrays import Floats
from tabverdict.calibration.threshold import added_value, realised_values
from tabverdict.metrics import Ranking, significant
from tabverdict.models.records import OutOfFold
from tabverdict.verdict.evaluation import Curve, Decile
from tabverdict.verdict.scoring import VALUE_ROWS, ScoredRows

POINTS = 100
GRID = np.linspace(0, 1, POINTS + 1)


def _curve(x: Floats, y: Floats) -> Curve:
    return Curve(x=[significant(value, 6) for value in x], y=[significant(value, 6) for value in y])


def model_curves(rows: ScoredRows, result: OutOfFold) -> dict[str, Curve]:
    """Each kind of curve that fits the task, for the first seed."""
    claimed, observed = rows.task.claims(result.predictions[0], rows.target)
    ranking = Ranking.of(claimed)
    bins = metrics.reliability(ranking, observed, rows.weight)
    curves = {"reliability": _curve(bins.predicted, bins.observed)}
    if rows.task.kind == "regression":
        errors = np.abs(claimed - observed)
        sizes = np.quantile(errors, GRID[:-1], weights=rows.weight, method="inverted_cdf")
        return curves | {"errors": _curve(sizes, GRID[:-1])}

    precision, recall = metrics.precision_recall(ranking, observed, rows.weight)
    if rows.task.kind == "multiclass":
        share = ranking.down_to(rows.weight)
        steps = np.searchsorted(share, GRID[1:] * share[-1])
        return curves | {"confidence": _curve(GRID[1:], precision[steps])}

    steps = np.searchsorted(recall, GRID[1:] * recall[-1])
    curves["precision_recall"] = _curve(GRID[1:], precision[steps])
    if rows.values is not None:
        idle = np.sum(rows.weight * realised_values(rows.values, rows.target, False))
        totals = idle + np.append(0, added_value(ranking, rows.target, rows.values, rows.weight))
        # The quantiles matter for a rare class, whose scores all lie within the first hundredth.
        thresholds = np.union1d(GRID, np.quantile(claimed, GRID[::2]))
        reached = np.searchsorted(-ranking.thresholds, -thresholds, side="right")
        curves["value"] = _curve(thresholds, totals[reached] * VALUE_ROWS / rows.weight.sum())
    return curves


def deciles(rows: ScoredRows, result: OutOfFold) -> list[Decile]:
    """Rows with equal predictions are shared evenly among the tenths that they span."""
    claimed, observed = rows.task.claims(result.predictions[0], rows.target)
    ranking = Ranking.of(claimed)
    reach = np.append(0, ranking.down_to(rows.weight))
    edges = np.linspace(0, reach[-1], 11)

    def means(amounts: Floats) -> Floats:
        totals = np.interp(edges, reach, np.append(0, ranking.down_to(rows.weight * amounts)))
        return np.diff(totals) / np.diff(edges)

    pairs = zip(means(claimed), means(observed), strict=True)
    return [Decile(predicted=predicted, observed=seen) for predicted, seen in pairs]


def decisions(rows: ScoredRows, result: OutOfFold) -> list[list[float]] | None:
    """The confusion matrix, as [actual][decided]."""
    if rows.task.kind == "regression":
        return None
    decided = result.predictions[0].argmax(axis=1) if result.flagged is None else result.flagged[0]
    return metrics.confusion(rows.target, decided, len(rows.task.classes), rows.weight).tolist()
