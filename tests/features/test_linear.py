import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from tabverdict.features.linear import fit_linear
from tabverdict.task import make_task

TASKS = [make_task("binary", (0, 1)), make_task("multiclass", (0, 1, 2)), make_task("regression")]


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.kind)
def test_each_weighted_fit_agrees_with_scikit_learn(task):
    rng, penalty = np.random.default_rng(0), 20.0
    matrix = rng.normal(size=(600, 4))
    signal = matrix @ [1, -1, 0.5, 0] + rng.normal(size=600)
    targets = {"binary": signal > 1, "multiclass": np.digitize(signal, [0, 1])}
    target = targets.get(task.kind, 50 + signal).astype(float)
    weights = np.column_stack([rng.random(600) * 2, np.arange(600) < 300])
    slopes, intercepts = fit_linear(matrix, task, target, weights, penalty)

    for fit, weight in enumerate(weights.T):
        ours = task.predictions(matrix @ slopes[:, fit] + intercepts[fit])
        if task.kind == "regression":
            theirs = Ridge(penalty).fit(matrix, target, weight).predict(matrix)[:, None]
        else:
            model = LogisticRegression(C=1 / penalty).fit(matrix, target, weight)
            theirs = model.predict_proba(matrix)[:, -task.width :]
        np.testing.assert_allclose(ours, theirs, atol=0.03)
