import numpy as np
import pytest

from tabverdict.features.linear import fit_linear
from tabverdict.task import make_task

ROWS = 40_000


def fitted(task, matrix, target):
    slopes, intercepts = fit_linear(matrix, task, target.astype(float), np.ones(ROWS), 1.0)
    return task.predictions(matrix @ slopes + intercepts)


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(ROWS, 2)).astype(np.float32)


def test_a_large_offset_costs_no_accuracy(x):
    target = 1e9 + 2.0 * x[:, 0].astype(float)
    np.testing.assert_allclose(
        fitted(make_task("regression"), x, target)[:, 0], target, rtol=0, atol=0.02
    )


@pytest.mark.parametrize(
    ("kind", "low", "high"), [("binary", 0, 1), ("multiclass", 0, 2), ("multiclass", 3, 1)]
)
def test_each_class_gets_its_own_chance_and_an_absent_one_none(x, kind, low, high):
    task = make_task(kind, range(2 if kind == "binary" else 4))
    is_high = 2 * x[:, 0] + np.random.default_rng(1).logistic(size=ROWS) > 1
    chances = fitted(task, x, np.where(is_high, high, low))
    np.testing.assert_allclose(
        chances[:, high % task.width], 1 / (1 + np.exp(1 - 2 * x[:, 0])), atol=0.04
    )
    if kind == "multiclass":
        assert np.delete(chances, [low, high], axis=1).max() < 1e-4


def test_rows_of_one_class_give_that_class(x):
    assert fitted(make_task("binary", (0, 1)), x, np.ones(ROWS)).min() > 0.999
