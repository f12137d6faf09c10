import numpy as np
import pytest
from sklearn import metrics as reference

from tabverdict.metrics import summarise
from tabverdict.task import make_task

ROWS = 500
BINARY, MULTICLASS = make_task("binary", (0, 1)), make_task("multiclass", (0, 1, 2, 3))


@pytest.fixture(params=["unweighted", "weighted"])
def weight(request, rng):
    if request.param == "weighted":
        return rng.exponential(size=ROWS) * (rng.random(ROWS) > 0.1)
    return None


@pytest.mark.parametrize("decimals", [1, 9], ids=["tied", "distinct"])
def test_binary_metrics_match_scikit_learn(rng, weight, decimals):
    probability = rng.beta(1, 3, ROWS).round(decimals).clip(0.01, 0.99)
    target = 1.0 * (rng.random(ROWS) < probability)
    found = summarise(BINARY, probability[:, None], target, weight, precision=0.4)
    for name, metric in {
        "pr_auc": reference.average_precision_score,
        "roc_auc": reference.roc_auc_score,
        "log_loss": reference.log_loss,
        "brier": reference.brier_score_loss,
    }.items():
        assert found[name] == pytest.approx(metric(target, probability, sample_weight=weight))
    precision, recall, _ = reference.precision_recall_curve(
        target, probability, sample_weight=weight
    )
    assert found["recall_at_precision"] == pytest.approx(recall[precision >= 0.4].max())


def test_multiclass_metrics_match_scikit_learn(rng, weight):
    target = rng.integers(0, 4, ROWS).astype(float)
    predictions = MULTICLASS.predictions(rng.normal(size=(ROWS, 4)) + MULTICLASS.indicators(target))
    found = summarise(MULTICLASS, predictions, target, weight)
    decided, weighted = predictions.argmax(axis=1), {"sample_weight": weight}
    assert found["log_loss"] == pytest.approx(reference.log_loss(target, predictions, **weighted))
    assert found["accuracy"] == pytest.approx(reference.accuracy_score(target, decided, **weighted))
    assert found["macro_f1"] == pytest.approx(
        reference.f1_score(target, decided, average="macro", **weighted)
    )


def test_regression_metrics_match_scikit_learn(rng, weight):
    target = rng.lognormal(size=ROWS)
    predicted = target + rng.normal(size=ROWS)
    expected = {
        "rmse": reference.root_mean_squared_error(target, predicted, sample_weight=weight),
        "mae": reference.mean_absolute_error(target, predicted, sample_weight=weight),
        "wape": np.average(np.abs(predicted - target), weights=weight)
        / np.average(target, weights=weight),
        "r2": reference.r2_score(target, predicted, sample_weight=weight),
    }
    assert summarise(make_task("regression"), predicted[:, None], target, weight) == pytest.approx(
        expected
    )


def test_calibration_error_is_the_weighted_gap_between_stated_and_observed_rates():
    stated = np.repeat([0.2, 0.9], 4)[:, None]
    target, weight = np.array([0, 0, 0, 1, 0, 0, 1, 1.0]), np.repeat([3.0, 1], 4)
    assert summarise(BINARY, stated, target, weight)["ece"] == pytest.approx(
        0.75 * 0.05 + 0.25 * 0.4
    )


def test_a_metric_that_the_rows_leave_undefined_is_none():
    predictions, target = np.array([[0.2], [0.6], [0.7]]), np.array([1, 1, 0.0])
    weight = np.array([1, 1, 0.0])
    found = summarise(BINARY, predictions, target, weight)
    assert found["pr_auc"] is found["roc_auc"] is found["recall_at_precision"] is None
    assert summarise(make_task("regression"), predictions, target, weight)["r2"] is None
