"""Later rows get a level that training never saw, and the season that they are in."""

import numpy as np
import pandas as pd
import pytest

import tabverdict
from tabverdict.models.records import OutOfFold
from tabverdict.split.plan import Plan
from tests.projects import workspace
from tests.stages import lay_table, roster, run_stages

TREES = {"roster": roster("forest"), "forest.trees": 8, "gbt.max_rounds": 200}
START = pd.Timestamp("2021-01-04")


def fitted(table, **keys):
    lay_table(table, "regression", time="day", **keys)
    run_stages(last="calibrate", settings=TREES)
    return tabverdict.load(workspace.model_file("gbt"))


def days(numbers):
    return START + pd.to_timedelta(numbers, "D")


@pytest.mark.parametrize("as_time", [days, np.float64], ids=["dates", "numbers"])
def test_a_steady_trend_goes_on(rng, as_time):
    day = np.arange(1000)
    model = fitted({"day": as_time(day), "y": 100 + 0.2 * day + 3 * rng.normal(size=1000)})
    later = model.predict(pd.DataFrame({"day": as_time(np.array([1050, 1200]))}))["prediction"]
    assert later.to_numpy() == pytest.approx([310, 340], abs=5)


def test_a_season_is_not_taken_for_a_trend(rng):
    day = np.arange(900)
    season = 30 * np.sin(2 * np.pi * day / 365.25)
    model = fitted({"day": days(day), "y": 100 + season + 3 * rng.normal(size=900)})
    assert model.card.relative is None
    later = model.predict(pd.DataFrame({"day": days(day[200:400] + 730)}))["prediction"]
    assert np.abs(later - 100 - season[200:400]).mean() < 5


def test_after_ten_months_the_next_summer_is_like_the_first(rng):
    day, agent = rng.integers(0, 300, 5000), rng.integers(0, 40, 5000)
    price = np.where(day < 30, 200, 80) + agent + 5 * rng.normal(size=5000)
    model = fitted({"day": days(day), "agent": agent.astype(str), "y": price})
    rows = pd.DataFrame({"day": days([15, 380, 470]), "agent": "20"})
    first_summer, next_summer, next_autumn = model.predict(rows)["prediction"]
    assert next_summer == pytest.approx(first_summer, abs=3)
    # The truths are 220 and 100. The first weeks have no encodings, which costs some of the gap.
    assert next_summer > 190
    assert next_autumn == pytest.approx(100, abs=5)


@pytest.mark.parametrize(("form", "shift"), [("ratio", 0), ("difference", -3000)])
def test_a_series_is_forecast_from_its_own_level_however_new(rng, form, shift):
    shop, day = (x.ravel() for x in np.mgrid[:12, :150])
    sales = (500 + 300 * shop) * (1 + 0.02 * rng.normal(size=len(day))) + shift
    table = pd.DataFrame({"shop": shop.astype(str), "day": days(day), "y": sales})
    history = {"usual": {"stat": "mean", "window": "4w", "level": True}}
    model = fitted(table, series=["shop"], horizon="1w", history=history)
    assert model.card.relative == form

    grown = table.assign(y=table["y"] + 50_000)
    rows = pd.DataFrame({"shop": ["0", "11", "new"], "day": days([152] * 3)})
    first, last, new = model.predict(rows, history=grown)["prediction"] - shift
    assert [first, last] == pytest.approx([50_500, 53_800], rel=0.02)
    assert 500 < new < 3800

    plan, scores = Plan.load(workspace.work.plan), OutOfFold.load(workspace.work.trained / "gbt")
    target = pd.read_parquet(workspace.work.development)["y"].to_numpy()[plan.validation_rows]
    assert np.abs(scores.predictions[0, :, 0] - target).mean() < 60
