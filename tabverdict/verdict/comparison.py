"""Paired confidence bounds on every challenger's gain over the baseline."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np
from scipy.special import stdtrit

from tabverdict.arrays import Floats
from tabverdict.metrics import LOWER_IS_BETTER, ratio, row_terms
from tabverdict.models.records import OutOfFold
from tabverdict.models.registry import BASELINE
from tabverdict.task import ABSOLUTE_ERRORS
from tabverdict.verdict.evaluation import Comparison, Gain, Interval
from tabverdict.verdict.influence import Estimate, estimate
from tabverdict.verdict.jackknife import TIME_BLOCKS, SamplingError, jackknife, time_blocks
from tabverdict.verdict.scoring import ScoredRows

UPPER_TAIL_SHARE = 0.7
"""Of 1 - confidence. With all of it, a nominal 5% fails in up to 6.4% of `benchmarks.soundness`."""
POWER = 0.8
"""A gain counts as detectable if its interval would clear zero this often."""
DRAWS = 20_000
FEWEST_ROWS_IN_A_PERIOD = 30

Load = Callable[[str], OutOfFold]


def compare(
    rows: ScoredRows, results: Mapping[str, OutOfFold], metric: str, confidence: float
) -> Comparison:
    """Compare each of `results` with the baseline among them, on the same `rows`."""
    names = [BASELINE, *(name for name in results if name != BASELINE)]
    return compare_in_turn(rows, names, results.__getitem__, metric, confidence)


def compare_in_turn(
    rows: ScoredRows, names: Sequence[str], load: Load, metric: str, confidence: float
) -> Comparison:
    """Compare the others with the first, holding only one model's predictions at a time."""
    pooled = {name: estimate(rows, load(name), metric) for name in names}
    scores = {name: _own_interval(rows, x, confidence) for name, x in pooled.items()}
    estimates = pooled
    if by_period := rows.times is not None and metric in ("rmse", *ABSOLUTE_ERRORS):
        rows = replace(rows, weight=_period_weights(rows, map(load, names), metric))
        estimates = {name: estimate(rows, load(name), metric) for name in names}
    sign = -1 if metric in LOWER_IS_BETTER else 1
    baseline = estimates[names[0]]
    challengers = {name: estimates[name] for name in names[1:]}
    unit = pooled[names[0]].mean / baseline.mean if baseline.mean else 1.0
    # Position 0 is the baseline, and the others are improvements on it. Pairing them row by row
    # cancels whatever makes a row hard for both models.
    influences = [sign * (x.influence - baseline.influence) for x in challengers.values()]
    by_seed = [sign * (x.by_seed - baseline.by_seed) for x in challengers.values()]
    error = jackknife(rows, np.array([baseline.influence, *influences]))
    # A reference model is fitted once, however many seeds the models have.
    stacked = np.array(np.broadcast_arrays(baseline.by_seed, *by_seed))
    means, covariance, dof = _with_seeds(error, stacked)

    level = _joint_level(covariance[1:, 1:], confidence)
    gains = {}
    for i, name in enumerate(challengers, start=1):
        pair = np.ix_([0, i], [0, i])
        base, difference = unit * means[[0, i]]
        gain = _gain(base, difference, unit**2 * covariance[pair], dof[i], level, confidence)
        if sign < 0 and gain.high > 1:  # An error cannot shrink by more than all of itself.
            gain = gain.model_copy(update={"high": 1.0})
        gains[name] = gain
    return Comparison(
        metric=metric,
        confidence=confidence,
        gains=gains,
        scores=scores,
        by_period=by_period,
        seed_spread={
            name: float(x.by_seed.std(ddof=1)) for name, x in pooled.items() if x.by_seed.size > 1
        },
        method=f"a jackknife over {error.method}",
    )


def _period_weights(rows: ScoredRows, results: Iterable[OutOfFold], metric: str) -> Floats:
    """Weights under which the gain is the mean of the periods' relative gains.

    Pooled, one period of large errors would be nearly the only observation. Errors are taken
    relative to the median model's, so that neither side of a pair sets the scale.
    """
    assert rows.times is not None
    most = np.clip(len(rows.times) // FEWEST_ROWS_IN_A_PERIOD, 1, TIME_BLOCKS)
    blocks = time_blocks(rows.times, most)
    errors = (row_terms(metric, rows.task, x.predictions[0], rows.target) for x in results)
    totals = np.median([np.bincount(blocks, rows.weight * terms) for terms in errors], axis=0)
    levels = ratio(totals, np.bincount(blocks, rows.weight))
    return rows.weight / np.maximum(levels, np.median(levels) / 10 or levels.max() or 1)[blocks]


def _with_seeds(error: SamplingError, by_seed: Floats) -> tuple[Floats, Floats, Floats]:
    """The means of `by_seed` [estimates, seeds], their covariance and degrees of freedom."""
    seeds = by_seed.shape[1]
    means = by_seed.mean(axis=1)
    if seeds == 1:
        return means, error.covariance, np.full(len(means), error.dof)
    training = np.atleast_2d(np.cov(by_seed)) / seeds
    covariance = error.covariance + training
    # Welch and Satterthwaite: a variance that rests on a few seeds is itself uncertain.
    share = ratio(np.diag(training), np.diag(covariance))
    return means, covariance, 1 / ((1 - share) ** 2 / error.dof + share**2 / (seeds - 1))


def _joint_level(covariance: Floats, confidence: float) -> float:
    """Dunnett's adjustment: the quantile at which all intervals hold with `confidence`.

    Challengers that share a baseline are correlated, which makes this milder than Bonferroni's.
    """
    errors = np.sqrt(np.diag(covariance))
    correlation = ratio(covariance, np.outer(errors, errors))
    draws = np.random.default_rng(0).multivariate_normal(
        np.zeros(len(errors)), correlation, DRAWS, check_valid="ignore", method="eigh"
    )
    largest = float(np.quantile(np.abs(draws).max(axis=1), confidence))
    return max(NormalDist().cdf(largest), (1 + confidence) / 2)


def _gain(
    base: float, difference: float, covariance: Floats, dof: float, joint: float, confidence: float
) -> Gain:
    """`covariance` is that of the baseline's score and the difference from it.

    One lucky challenger would make a false `network`, so the lower bounds hold jointly. A false
    `baseline` needs the best challenger's own upper bound to fail, so that one is one-sided and
    uncorrected: an intersection-union test (Berger, 1982).
    """
    error = float(np.sqrt(covariance[1, 1]))
    scale = abs(base) or abs(difference) or 1
    gain = difference / scale

    def bound(critical: float) -> float:
        noise = covariance * (critical / scale) ** 2
        if not base or noise[0, 0] >= 0.5:
            # A baseline near zero, as money can be, leaves the ratio unbounded. It is then only
            # the unit in which the difference is stated.
            return gain + critical * error / scale
        # Fieller's bound for a ratio. It clears zero exactly when the difference's does.
        curvature = 1 - noise[0, 0]
        middle = (gain - np.sign(base) * noise[0, 1]) / curvature
        half = np.sqrt(max(middle**2 - (gain**2 - noise[1, 1]) / curvature, 0))
        return float(middle + np.sign(critical) * half)

    upper = 1 - UPPER_TAIL_SHARE * (1 - confidence)
    below, above, power = stdtrit(dof, [joint, upper, POWER]).tolist()
    low, high = difference - below * error, difference + above * error
    return Gain(
        gain=gain,
        low=bound(-below),
        high=bound(above),
        difference=Interval(estimate=difference, low=low, high=high),
        detectable=(below + power) * error / scale,
    )


def _own_interval(rows: ScoredRows, score: Estimate, confidence: float) -> Interval:
    error = jackknife(rows, score.influence[None])
    _, variance, dof = _with_seeds(error, score.by_seed[None])
    radius = float(stdtrit(dof[0], (1 + confidence) / 2) * np.sqrt(variance[0, 0]))
    return Interval(estimate=score.mean, low=score.mean - radius, high=score.mean + radius)
