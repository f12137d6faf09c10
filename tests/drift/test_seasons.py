"""Drift for models that the pipeline trained, under a time split, on a table with seasons."""

from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tabverdict
from tabverdict.drift.assessment import assess
from tabverdict.drift.sampling import read_sample
from tests.stages import lay_table, roster, run_script, run_stages

ROWS_A_DAY = 30


def make_days(start, days, seed):
    random, rows = np.random.default_rng(seed), days * ROWS_A_DAY
    day = pd.Timestamp(start) + pd.to_timedelta(np.arange(rows) / ROWS_A_DAY, unit="D").round("s")
    warmth = -np.cos(2 * np.pi * (day.day_of_year.to_numpy() - 15) / 365)
    frame = pd.DataFrame(
        {
            "day": day,
            "month": day.month.to_numpy(float),
            "temperature": 55 + 25 * warmth + random.normal(0, 4, rows),
            "weekend": day.day_of_week >= 5,
            "snow": np.where(warmth < -0.5, random.exponential(3, rows), np.nan),
            "sky": np.where(random.normal(warmth, 0.3) > 0, "clear", "grey"),
            "distance": random.lognormal(6, 0.5, rows),
        }
    )
    return frame.assign(y=random.logistic(warmth + np.log(frame["distance"]) - 6) > 0)


def train(folder, days):
    """A function from a frame to its report, and the table. Four fifths are development rows."""
    table = make_days("2023-01-01", days, seed=0)
    with chdir(folder):
        lay_table(table, time="day")
        params = run_stages(last="features", settings={"roster": roster("mlp")})
        for stage in ("train", "calibrate"):
            run_script(stage, params, "gbt")
    model = tabverdict.load(folder / "models/gbt.onnx", threads=1)

    def check(frame):
        frame.to_parquet(path := Path(folder, "new.parquet"))
        return assess(model, read_sample(path, model.card, model.card.read), "model", "table")

    return check, table[: model.card.reference.rows]


@pytest.fixture(scope="module")
def ten_months(tmp_path_factory):
    return train(tmp_path_factory.mktemp("ten_months"), days=380)


def test_the_development_rows_are_no_drift(ten_months):
    check, development = ten_months
    assert len(development) == pytest.approx(0.8 * 380 * ROWS_A_DAY, abs=ROWS_A_DAY)
    assert check(development).headline == "No drift"


@pytest.mark.parametrize("period", ["Q", "M", "W", "D"])
def test_fresh_rows_of_a_season_that_training_saw_seldom_alarm(ten_months, period):
    check, _ = ten_months
    fresh = make_days("2023-01-01", 300, seed=1)
    batches = [rows for _, rows in fresh.groupby(fresh["day"].dt.to_period(period))]
    reports = list(map(check, batches[:: 1 + len(batches) // 25]))
    assert sum(bool(report.alerts) for report in reports) <= 0.05 * len(reports)


def test_the_rest_of_the_year_is_no_drift(ten_months):
    assert not ten_months[0](make_days("2023-11-01", 90, seed=1).drop(columns="y")).alerts


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("distance", lambda miles: miles * 1.609),
        ("month", lambda month: month * 30),
        ("temperature", lambda fahrenheit: (fahrenheit - 32) / 1.8),
        ("distance", lambda miles: miles * np.nan),
    ],
)
def test_the_broken_column_is_first_and_alone_in_the_headline(ten_months, column, change):
    later = make_days("2023-11-15", 30, seed=1)
    report = ten_months[0](later.assign(**{column: change(later[column])}))
    assert report.headline == f"Drift in {column!r}: fix the input data"
    assert report.alerts[0].column == column


def test_a_season_that_training_never_saw_is_no_changed_unit(tmp_path):
    check, _ = train(tmp_path, days=140)
    summer = make_days("2023-07-01", 30, seed=1)
    report = check(summer)
    assert (report.action, "temperature" in report.headline) == ("retrain", True)
    assert not any("unit" in alert.message for alert in report.alerts)
    assert check(summer.assign(distance=summer["distance"] * 1.609)).alerts[0].column == "distance"
