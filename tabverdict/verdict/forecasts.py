"""A regression's evidence through time, by lead and by quantile, for the first seed."""

from collections.abc import Mapping

import numpy as np

from tabverdict.arrays import Floats, Ints
from tabverdict.metrics import pinball_terms, summarise
from tabverdict.models.records import OutOfFold
from tabverdict.verdict.curves import POINTS, rounded_curve
from tabverdict.verdict.evaluation import Curve, QuantileScore
from tabverdict.verdict.jackknife import time_blocks
from tabverdict.verdict.scoring import ScoredRows

ACTUAL = "actual"
LEAD_BANDS = 16


def through_time(rows: ScoredRows, results: Mapping[str, OutOfFold]) -> dict[str, Curve]:
    """The mean of the target, and of each model's prediction."""
    if rows.times is None or rows.task.classes:
        return {}
    bands = _bands(rows.times, rows.weight, POINTS)
    values = {name: x.predictions[0, :, 0] for name, x in results.items()} | {ACTUAL: rows.target}
    times = _means(rows.times, rows.weight, bands)
    # The times are not rounded, since six digits of a timestamp are good only to hours.
    return {
        name: Curve(x=times.tolist(), y=rounded_curve(times, _means(x, rows.weight, bands)).y)
        for name, x in values.items()
    }


def by_lead(rows: ScoredRows, results: Mapping[str, OutOfFold], metric: str) -> dict[str, Curve]:
    if rows.leads is None or rows.task.classes:
        return {}
    bands = _bands(rows.leads, rows.weight, LEAD_BANDS)
    leads, curves = _means(rows.leads, rows.weight, bands), {}
    for name, result in results.items():
        found = (
            summarise(rows.task, result.predictions[0, x], rows.target[x], rows.weight[x])
            for x in bands
        )
        errors = np.array([figures[metric] for figures in found], float)
        if (defined := ~np.isnan(errors)).any():
            curves[name] = rounded_curve(leads[defined], errors[defined])
    return curves


def quantile_scores(rows: ScoredRows, result: OutOfFold) -> list[QuantileScore]:
    if result.quantiles is None:
        return []
    levels, quantiles = rows.task.quantiles, result.quantiles[0]
    below = np.average(rows.target[:, None] <= quantiles, axis=0, weights=rows.weight)
    losses = np.average(pinball_terms(levels, quantiles, rows.target), axis=0, weights=rows.weight)
    return [
        QuantileScore(level=level, below=share, pinball=loss)
        for level, share, loss in zip(levels, below, losses, strict=True)
    ]


def _bands(values: Floats, weight: Floats, most: int) -> list[Ints]:
    distinct, levels = np.unique(values, return_inverse=True)
    bands = time_blocks(values, most) if len(distinct) > most else levels
    return [np.flatnonzero(bands == x) for x in np.flatnonzero(np.bincount(bands, weight))]


def _means(values: Floats, weight: Floats, bands: list[Ints]) -> Floats:
    return np.array([np.average(values[x], weights=weight[x]) for x in bands])
