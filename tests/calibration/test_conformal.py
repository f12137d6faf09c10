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
    assert conformal.scale.power == power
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


def test_series_of_very_different_sizes_each_get_their_coverage_and_quantiles():
    rng = np.random.default_rng(0)
    mean, levels = np.exp(rng.uniform(0, 10, 9000)), (0.025, 0.5, 0.9)
    fitted = fit_conformal(mean, NOISE[1.0](rng, mean), np.ones(9000), 0.9, quantiles=levels)
    fresh = NOISE[1.0](rng, mean)
    (low, high), below = fitted.interval(mean).T, fresh[:, None] <= fitted.quantiles(mean)
    for rows in np.split(np.argsort(mean), 3):
        assert ((low <= fresh) & (fresh <= high))[rows].mean() == pytest.approx(0.9, abs=0.03)
        assert below[rows].mean(axis=0) == pytest.approx(levels, abs=0.03)


def test_a_random_walk_is_covered_at_every_lead():
    rng = np.random.default_rng(0)
    leads, zeros = np.tile(np.arange(1.0, 9), 1000), np.zeros(8000)
    seen, fresh = rng.normal(size=(2, 8000)) * np.sqrt(leads)
    high = fit_conformal(zeros, seen, zeros + 1, 0.9, leads=leads).interval(zeros, leads)[:, 1]
    assert (np.abs(fresh) <= high).reshape(-1, 8).mean(axis=0) == pytest.approx(0.9, abs=0.04)


def test_periods_that_differ_keep_the_coverage_in_the_next_one():
    rng = np.random.default_rng(0)
    times, zeros, held = np.repeat(np.arange(6.0), 100), np.zeros(600), []
    for _ in range(200):
        errors = rng.normal(size=(7, 100)) * rng.lognormal(0, 0.5, (7, 1))
        fits = [
            fit_conformal(zeros, errors[1:].ravel(), zeros + 1, 0.9, times=x) for x in (None, times)
        ]
        held.append([np.mean(np.abs(errors[0]) <= fit.radius) for fit in fits])
    pooled, by_period = np.mean(held, axis=0)
    assert pooled < 0.89 < by_period < 0.93
