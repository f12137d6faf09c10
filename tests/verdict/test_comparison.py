from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks import money, soundness
from tabverdict.errors import InputError
from tabverdict.models.records import OutOfFold
from tabverdict.task import make_task
from tabverdict.verdict.comparison import compare
from tabverdict.verdict.influence import estimate
from tabverdict.verdict.scoring import ScoredRows, figures, take

ROWS = 400
TASKS = {
    "binary": make_task("binary", (0, 1)),
    "multiclass": make_task("multiclass", (0, 1, 2)),
    "regression": make_task("regression"),
}
JUDGED = [(kind, metric) for kind, task in TASKS.items() for metric in task.judges]


def contest(kind="regression", **noises):
    """Rows, and a result for each name, with one seed for each of its noises."""
    random, task = np.random.default_rng(0), TASKS[kind]
    target = random.integers(0, max(task.width, 2), ROWS).astype(float)
    results = {}
    for name, noise in noises.items():
        errors = np.array([random.normal(0, x, (ROWS, task.width)) for x in np.atleast_1d(noise)])
        signal = task.indicators(target)
        predictions = task.predictions(errors + (2 * signal - 1 if kind == "binary" else signal))
        flagged = predictions[..., 0] > 0.5 if kind == "binary" else None
        results[name] = OutOfFold(predictions, flagged)
    values = np.tile([10.0, -3, 0, 0], (ROWS, 1)) if kind == "binary" else None
    return ScoredRows(task, target, np.ones(ROWS), values), results


def width(rows, results, metric="r2"):
    gain = compare(rows, results, metric, 0.95).gains["mlp"]
    return gain.high - gain.low


@pytest.mark.parametrize(("kind", "metric"), JUDGED)
def test_the_better_model_has_a_positive_gain_relative_to_the_baseline(kind, metric):
    rows, results = contest(kind, gbt=0.4 if metric == "r2" else 1.2, mlp=0.2)
    base, better = (figures(rows, result, 0.5)[metric] for result in results.values())
    gain = compare(rows, results, metric, 0.95).gains["mlp"]
    assert gain.gain == pytest.approx(abs(better - base) / base)
    assert 0 < gain.low < gain.gain < gain.high


@pytest.mark.parametrize(("kind", "metric"), JUDGED)
def test_a_rows_influence_is_what_leaving_it_out_changes(kind, metric):
    rows, results = contest(kind, gbt=1.2)
    rows = replace(rows, weight=np.random.default_rng(1).uniform(0.5, 1.5, ROWS))
    whole, changes = estimate(rows, results["gbt"], metric), []
    for row in range(60):
        rest = np.delete(np.arange(ROWS), row)
        without = figures(rows.take(rest), take(results["gbt"], rest), 0.5)[metric]
        changes.append(whole.mean - without)
    assert whole.influence[:60] == pytest.approx(changes, abs=0.05 * np.abs(changes).max())


def test_one_challenger_on_independent_rows_gets_the_paired_t_bounds():
    rows, results = contest(gbt=1, mlp=0.9)
    errors = [np.abs(x.predictions[0, :, 0] - rows.target) for x in results.values()]
    low = stats.ttest_rel(*errors).confidence_interval(0.95).low
    expected = low, stats.ttest_rel(*errors, alternative="less").confidence_interval(0.965).high
    found = compare(rows, results, "mae", 0.95).gains["mlp"].difference
    assert (found.low, found.high) == pytest.approx(expected, abs=0.02 * np.ptp(expected))


def test_a_copy_of_the_baseline_gains_exactly_nothing():
    rows, results = contest(gbt=1)
    gain = compare(rows, results | {"mlp": results["gbt"]}, "rmse", 0.95).gains["mlp"]
    assert (gain.low, gain.gain, gain.high) == (0, 0, 0)


def test_more_challengers_make_a_win_harder_and_a_loss_no_harder():
    alone, among_three = (
        compare(*contest(gbt=1, mlp=1, **others), "mae", 0.95).gains["mlp"]
        for others in ({}, {"ndtf": 1, "blend": 1})
    )
    assert among_three.gain - among_three.low > 1.1 * (alone.gain - alone.low)
    assert among_three.high == pytest.approx(alone.high)


def test_one_period_of_large_errors_does_not_hide_a_loss_in_every_period():
    rows, results = contest(gbt=1, mlp=1.4)
    size = np.where(np.arange(ROWS) > 370, 100, 1)[None, :, None]
    results = {name: OutOfFold(x.predictions * size) for name, x in results.items()}
    gain = compare(replace(rows, times=np.arange(1.0 * ROWS)), results, "rmse", 0.95).gains["mlp"]
    assert gain.low < -0.4 < gain.high < 0


@pytest.mark.parametrize("metric", ["pr_auc", "roc_auc"])
def test_a_ranking_metric_ignores_the_calibrator_and_each_periods_own_offset(metric):
    rows, results = contest("binary", gbt=1.2)
    rows = replace(rows, periods=np.arange(ROWS) // 100)
    scores = rows.task.scores(results["gbt"].predictions)
    shifted = OutOfFold(scores * 0 + 0.5, uncalibrated=scores - 3 * rows.periods[:, None])
    expected = figures(rows, results["gbt"], 0.5)[metric]
    assert figures(rows, shifted, 0.5)[metric] == pytest.approx(expected)
    whole = estimate(rows, shifted, metric)
    assert whole.mean == pytest.approx(expected)
    rests = [np.delete(np.arange(ROWS), row) for row in range(0, ROWS, 10)]
    changes = [expected - figures(rows.take(x), take(shifted, x), 0.5)[metric] for x in rests]
    assert whole.influence[::10] == pytest.approx(changes, abs=0.15 * np.abs(changes).max())


def test_repeating_an_entitys_rows_adds_no_certainty():
    rows, results = contest(gbt=1, mlp=1)
    copies = np.repeat(np.arange(ROWS), 9)
    repeated = {name: take(result, copies) for name, result in results.items()}
    by_entity = replace(rows.take(copies), groups=copies)
    assert width(by_entity, repeated) == pytest.approx(width(rows, results))
    assert width(replace(by_entity, times=copies % 50.0), repeated) >= width(rows, results)


@pytest.mark.parametrize("moments", [2, 3, 5])
def test_a_few_distinct_times_count_as_that_many_observations(moments):
    rows, results = contest(gbt=1, mlp=1)
    period = np.arange(ROWS) * moments // ROWS
    assert width(replace(rows, times=1.0 * period), results) == pytest.approx(
        width(replace(rows, groups=period), results), rel=0.05
    )


def test_the_spread_over_seeds_widens_the_interval():
    rows, steady = contest(gbt=[1, 1, 1], mlp=[1, 1, 1])
    _, erratic = contest(gbt=[1, 1, 1], mlp=[0.6, 1, 1.4])
    assert width(rows, erratic) > 3 * width(rows, steady)
    spread = compare(rows, erratic, "rmse", 0.95).seed_spread
    assert spread["mlp"] == pytest.approx(0.4, abs=0.05)


def test_a_baseline_worth_nothing_still_gives_a_finite_gain():
    rows, results = contest("binary", gbt=1, mlp=1)
    results["gbt"] = replace(results["gbt"], flagged=np.zeros((1, ROWS), bool))
    gain = compare(rows, results, "value", 0.95).gains["mlp"]
    assert 0 < gain.low < gain.gain < gain.high < np.inf


def test_rows_of_one_class_are_refused_with_a_remedy():
    rows, results = contest("binary", gbt=1, mlp=1)
    with pytest.raises(InputError, match=r"verdict\.metric"):
        compare(replace(rows, target=np.zeros(ROWS)), results, "pr_auc", 0.95)


@pytest.fixture(scope="module")
def true_gains():
    return soundness.true_gains("log_loss", 500_000)


@pytest.mark.parametrize("structure", soundness.STRUCTURES)
def test_noise_is_rarely_a_win_and_the_intervals_cover_the_true_gains(true_gains, structure):
    rates = soundness.simulate(structure, "log_loss", true_gains, size=1000, runs=600)
    assert rates.false_network <= 0.05
    assert rates.false_baseline <= 0.07  # 5%, and two standard errors of this simulation.
    assert 0.95 <= rates.lower_bounds_hold <= 0.995


@pytest.mark.parametrize("structure", ["entities", "time"])
def test_the_simulation_exposes_intervals_that_ignore_structure(true_gains, structure):
    rates = soundness.simulate(structure, "log_loss", true_gains, 3000, 100, ignore_structure=True)
    assert rates.lower_bounds_hold < 0.9
    assert rates.false_baseline > 0.1


def test_a_lucky_threshold_is_rarely_a_win_in_money():
    twin_wins, lower_fails, upper_fails = money.simulate(1000, runs=250, difference=0.1)
    assert max(twin_wins, lower_fails) <= 0.05
    assert upper_fails <= 0.07  # 5%, and the noise of this simulation.
