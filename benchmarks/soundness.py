"""Is the verdict sound? Simulate validation rows, and compare each verdict with the truth.

Four fixed predictors see a row's true score through noise of their own. That noise, and the
outcome's, is independent, shared within entities, or drifting in time. A predictor's true metric
is its metric on a very large fresh sample.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from tabverdict.metrics import LOWER_IS_BETTER, summarise
from tabverdict.models.records import OutOfFold
from tabverdict.task import make_task
from tabverdict.verdict.comparison import compare
from tabverdict.verdict.ruling import standing
from tabverdict.verdict.scoring import ScoredRows

STRUCTURES = ("independent", "entities", "time")
METRICS = ("pr_auc", "log_loss", "rmse")
NOISE = {"gbt": 0.7, "twin": 0.7, "better": 0.55, "worse": 0.85}
"""The twin is exactly as good as the baseline."""
SHARED = 0.4
"""The share of each variance that is common to an entity, or to a stretch of time."""
ENTITY_ROWS = 20
"""On average: sizes are log-normal."""
MEMORY = 0.01
"""The share of the period over which the drift's correlation falls to 1/e."""
CONFIDENCE, MARGIN = 0.95, 0.01


@dataclass(frozen=True)
class Rates:
    false_network: float
    """How often the twin won."""
    false_baseline: float
    """How often the better one fell short of a margin that it truly, and just, reaches."""
    lower_bounds_hold: float
    """How often all three lay below their true gains."""


def draw(structure, metric, size, random, memory=MEMORY):
    """Rows, and each predictor's results on them."""
    shape = (2 + len(NOISE), size)
    normals, groups, times = random.standard_normal(shape), None, None
    if structure == "entities":
        activity = random.lognormal(0, 0.7, size // ENTITY_ROWS)
        groups = random.choice(len(activity), size, p=activity / activity.sum())
        common = random.standard_normal((shape[0], len(activity)))[:, groups]
    elif structure == "time":
        times, keep = np.arange(size, dtype=float), np.exp(-1 / (memory * size))
        start = keep * random.standard_normal((shape[0], 1))
        shocks = random.standard_normal(shape)
        common, _ = lfilter([np.sqrt(1 - keep**2)], [1, -keep], shocks, zi=start)
    if structure != "independent":
        normals = np.sqrt(1 - SHARED) * normals + np.sqrt(SHARED) * common

    signal, luck, *errors = normals
    if metric == "rmse":
        task, target, slope, offset = make_task("regression"), signal + luck, 1, 0
    else:  # About a fifth of the rows are positive.
        task, target, slope, offset = (
            make_task("binary", (0, 1)),
            1.0 * (signal + luck > 1.2),
            1.5,
            -1.8,
        )
    results = {}
    for (name, noise), error in zip(NOISE.items(), errors, strict=True):
        scores = offset + slope * (signal + noise * error) / (1 + noise**2)
        results[name] = OutOfFold(task.predictions(scores[:, None])[None])
    return ScoredRows(task, target, np.ones(size), groups=groups, times=times), results


def true_gains(metric, size):
    """A row has the same distribution under every structure, so independent rows serve for all."""
    rows, results = draw("independent", metric, size, np.random.default_rng(0))
    scores = {
        name: summarise(rows.task, result.predictions[0], rows.target)[metric]
        for name, result in results.items()
    }
    base, sign = scores.pop("gbt"), -1 if metric in LOWER_IS_BETTER else 1
    return {name: sign * (score - base) / base for name, score in scores.items()} | {"twin": 0}


def simulate(structure, metric, truth, size, runs, ignore_structure=False, memory=MEMORY):
    random = np.random.default_rng([STRUCTURES.index(structure), METRICS.index(metric)])
    wins = losses = covered = 0
    for _ in range(runs):
        rows, results = draw(structure, metric, size, random, memory)
        if ignore_structure:
            rows = ScoredRows(rows.task, rows.target, rows.weight)
        gains = compare(rows, results, metric, CONFIDENCE).gains
        wins += standing(gains["twin"], MARGIN) == "wins"
        losses += standing(gains["better"], truth["better"]) == "falls_short"
        covered += all(gain.low <= truth[name] for name, gain in gains.items())
    return Rates(wins / runs, losses / runs, covered / runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3000, help="validation rows in each run")
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--fresh", type=int, default=2_000_000, help="rows behind the true gains")
    parser.add_argument("--ignore-structure", action="store_true", help="resample single rows")
    parser.add_argument("--structures", nargs="+", choices=STRUCTURES, default=STRUCTURES)
    parser.add_argument("--memory", type=float, default=MEMORY, help="of the drift in time")
    options = parser.parse_args()
    print("| Metric | Rows | False `network` | False `baseline` | All lower bounds hold |")
    for metric in METRICS:
        truth = true_gains(metric, options.fresh)
        for structure in options.structures:
            rates = simulate(
                structure,
                metric,
                truth,
                options.rows,
                options.runs,
                options.ignore_structure,
                options.memory,
            )
            cells = " | ".join(f"{rate:.1%}" for rate in vars(rates).values())
            print(f"| `{metric}` | {structure} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
