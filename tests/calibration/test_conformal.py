import numpy as np
import pytest

from tabverdict.calibration.conformal import fit_conformal

NOISE = {
    0.0: lambda rng, mean: mean + rng.normal(size=len(mean)),
    0.5: lambda rng, mean: rng.poisson(mean).astype(float),
    1.0: lambda rng, mean: mean * rng.gamma(10, 0.1, len(mean)),
}


@pytest.mark.parametrize("power", NOISE)
def test_intervals_grow_as_the_errors_do_and_cover_new_rows(power):
    rng = np.random.default_rng(0)
    mean = np.exp(rng.uniform(2, 6, 4000))
    conformal = fit_conformal(mean, NOISE[power](rng, mean), np.ones(len(mean)), 0.9)
    assert conformal.power == power
    (low, high), fresh = conformal.interval(mean).T, NOISE[power](rng, mean)
    covered = (low <= fresh) & (fresh <= high)
    assert covered.mean() == pytest.approx(0.9, abs=0.02)
    assert covered[mean > 150].mean() == pytest.approx(0.9, abs=0.04)


def test_few_rows_still_reach_the_coverage_on_average():
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(2000, 15))
    radii = [fit_conformal(np.zeros(14), x[1:], np.ones(14), 0.9).radius for x in draws]
    assert np.mean(np.abs(draws[:, 0]) <= radii) >= 0.9


def test_an_interval_goes_below_zero_only_if_the_target_did():
    prediction, target, weight = np.ones(100), np.linspace(0, 20, 100), np.ones(100)
    assert fit_conformal(prediction, target, weight, 0.9).interval(prediction).min() == 0
    assert fit_conformal(prediction, target - 1, weight, 0.9).interval(prediction).min() < 0


def test_a_few_refunds_do_not_make_every_interval_equally_wide():
    rng = np.random.default_rng(0)
    mean = np.exp(rng.uniform(2, 9, 4000))
    target = np.where(rng.random(4000) < 0.003, -5, NOISE[1.0](rng, mean))
    low, high = fit_conformal(mean, target, np.ones(4000), 0.9).interval(np.array([500, 5000])).T
    assert (high - low)[1] / (high - low)[0] == pytest.approx(10)
    assert low.min() > 0
