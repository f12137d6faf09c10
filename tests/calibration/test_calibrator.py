import numpy as np
import pytest

from tabverdict.calibration.calibrator import fit_calibrator
from tabverdict.split.plan import Plan
from tabverdict.split.rule import Rule
from tabverdict.task import make_task

BINARY, MULTICLASS = make_task("binary", (0, 1)), make_task("multiclass", (0, 1, 2))


def true_scores(task, rows=20_000, seed=0):
    """Logits, and labels that were drawn from them."""
    rng = np.random.default_rng(seed)
    scores = 1.5 * rng.normal(size=(rows, task.width))
    if task is BINARY:
        return scores, 1.0 * (scores[:, 0] + rng.logistic(size=rows) > 0)
    return scores, 1.0 * (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def fit(task, scores, target, method="auto", weight=None, times=None):
    plan = Plan((), (), Rule(np.zeros(len(target), int), times=times))
    weight = np.ones(len(target)) if weight is None else weight
    return fit_calibrator(task, scores, target, weight, method, lambda rows: plan.inner(rows, 0))


@pytest.mark.parametrize(
    ("task", "offsets", "name"),
    [
        (BINARY, [2], "Platt"),
        (MULTICLASS, [0, 0, 0], "temperature"),
        (MULTICLASS, [2, 0, -1], "temperature and class offsets"),
    ],
)
def test_overconfidence_and_a_shifted_prior_are_undone(task, offsets, name):
    scores, target = true_scores(task)
    distorted = 3 * scores + offsets
    calibrator = fit(task, distorted, target)
    assert calibrator.name == name
    fixed = calibrator.predictions(task, distorted)
    np.testing.assert_allclose(fixed, task.predictions(scores), atol=0.03)
    assert fit(task, distorted, target, "none").name == "none"


@pytest.mark.parametrize("task", [BINARY, MULTICLASS], ids=lambda task: task.kind)
def test_calibrated_scores_are_mostly_left_alone_unless_scaling_is_demanded(task):
    names = [fit(task, *true_scores(task, 300, seed)).name for seed in range(50)]
    assert names.count("none") >= 42
    assert fit(task, *true_scores(task, 300), "scale").name != "none"


def test_a_weight_counts_as_repeated_rows():
    scores, target = true_scores(BINARY)
    calibrator = fit(BINARY, scores, target, weight=1 + 3 * target)
    assert calibrator.offsets == pytest.approx([np.log(4)], abs=0.06)


def test_separable_classes_give_a_finite_fit_and_a_ranking_is_never_reversed():
    scores = np.linspace(-1, 1, 200)[:, None]
    assert 1 < fit(BINARY, scores, 1.0 * (scores[:, 0] > 0)).scale < 20
    assert fit(BINARY, scores, 1.0 * (scores[:, 0] < 0)).scale > 0


def test_a_base_rate_that_swings_is_not_learned_and_a_lasting_bias_is():
    scores, target = true_scores(BINARY)
    times = np.arange(len(target), dtype=float)
    swings = np.repeat([1.5, 0.2, 1.0, -0.6, 0.4, -0.5, 0.8, -0.7, 0.1, -0.3], len(target) // 10)
    assert fit(BINARY, scores + swings[:, None], target).name == "Platt"
    assert fit(BINARY, scores + swings[:, None], target, times=times).name == "none"
    assert fit(BINARY, scores + swings[:, None] + 2, target, times=times).name == "Platt"
