from types import SimpleNamespace

import numpy as np
import pytest

from tabverdict.calibration.blend import blend_weights
from tabverdict.models.reference import incumbent_scores
from tabverdict.task import make_task

ROWS = 4000


def test_independent_errors_share_the_weight_and_a_useless_model_gets_none():
    rng = np.random.default_rng(0)
    target = rng.normal(size=ROWS)
    scores = (target + rng.normal(size=(3, ROWS)) * [[1], [1], [10]])[..., None]
    fitter = SimpleNamespace(task=make_task("regression"), target=target, weight=np.ones(ROWS))
    weights = blend_weights(fitter, scores, np.arange(ROWS))
    assert weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(weights, [0.5, 0.5, 0], atol=0.08)
    assert weights[2] == 0


def test_an_incumbent_may_fall_as_risk_rises_and_have_blanks():
    column, target = np.array([800, 700, np.nan, 500, 400]), np.array([0, 0, 0, 1, 1])
    scores = incumbent_scores(make_task("binary", (0, 1)), column, target)[:, 0]
    assert np.all(np.diff(scores) > 0)
