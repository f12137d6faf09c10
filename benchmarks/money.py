"""Do the bounds on a gain in money hold, though each model's threshold is fitted too?

    python -m benchmarks.money [--rows 1000 10000] [--runs 1000]

Two equally good, closely related predictors score loans. Calibrators and thresholds are
cross-fitted as in the pipeline. The true gain is that of the shipped thresholds on fresh rows.
"""

import argparse

import numpy as np

from tabverdict.calibration.cross_fitting import CrossFitter, fixed
from tabverdict.calibration.threshold import realised_values
from tabverdict.project.params import default_params
from tabverdict.split.plan import plan_folds
from tabverdict.split.rule import Rule
from tabverdict.task import Binary
from tabverdict.verdict.comparison import compare
from tabverdict.verdict.ruling import standing
from tabverdict.verdict.scoring import ScoredRows

TASK, PARAMS, FRESH_ROWS = Binary((0, 1)), default_params(), 400_000


def draw(rows, random, difference):
    """A default loses 60% of the loan, and a repaid one earns 15%. Flagged loans are declined."""
    signal, *errors = random.normal(size=(3, rows))
    target = 1.0 * (1.3 * signal - 1.5 + random.logistic(size=rows) > 0)
    values = random.lognormal(0, 0.7, (rows, 1)) * [0, 0, -0.6, 0.15]
    scores = [(1.3 * signal - 1.5 + difference * error)[:, None] for error in errors]
    return target, values, dict(zip(("gbt", "mlp"), scores, strict=True))


def simulate(rows, runs, difference):
    """How often the twin won, and how often each bound failed."""
    random = np.random.default_rng(0)
    fresh_target, fresh_values, fresh_scores = draw(FRESH_ROWS, random, difference)
    failures = []
    for run in range(runs):
        target, values, scores = draw(rows, random, difference)
        plan = plan_folds(Rule(target.astype(int)), 5 if rows < 10_000 else 3, run)
        order, weight = plan.validation_rows, np.ones(rows)
        target, values = target[order], values[order]
        fitter = CrossFitter(
            plan, TASK, target, weight, values, PARAMS.calibration, PARAMS.decision
        )
        results, worth = {}, {}
        for name, own in scores.items():
            results[name] = fitter.cross_fit([fixed(own[order])])
            shipped = fitter.fit(own[order], fitter.all_rows)
            flagged = shipped.calibrator.predictions(TASK, fresh_scores[name]) >= shipped.threshold
            worth[name] = realised_values(fresh_values, fresh_target, flagged[:, 0]).mean()
        gain = compare(ScoredRows(TASK, target, weight, values), results, "value", 0.95).gains[
            "mlp"
        ]
        truth = 1000 * (worth["mlp"] - worth["gbt"])
        won = standing(gain, PARAMS.verdict.min_gain) == "wins"
        failures.append([won, gain.difference.low > truth, gain.difference.high < truth])
    return np.mean(failures, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--runs", type=int, default=1000)
    options = parser.parse_args()
    print("| Rows | Scores differ by | The twin wins | Lower bound fails | Upper bound fails |")
    for rows in options.rows:
        for difference in (0.05, 0.3):
            rates = " | ".join(f"{x:.1%}" for x in simulate(rows, options.runs, difference))
            print(f"| {rows:,} | {difference} | {rates} |", flush=True)


if __name__ == "__main__":
    main()
