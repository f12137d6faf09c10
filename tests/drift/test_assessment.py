import re

import numpy as np
import pandas as pd
import pytest

import tabverdict
from tabverdict.drift.assessment import assess
from tabverdict.drift.findings import UNDECIDED
from tabverdict.drift.sampling import Sample
from tests.toy_models import START, TARGETS, make_frame, typed_table, write_model


@pytest.fixture
def check(tmp_path):
    models = {}

    def assess_frame(frame, kind="binary", family="network"):
        if (kind, family) not in models:
            path = write_model(tmp_path / "model.onnx", kind, family)
            models[kind, family] = tabverdict.load(path, threads=1)
        typed, labelled = typed_table(frame), None
        if "y" in frame:
            target = frame["y"].to_numpy(float)
            labelled = typed.append_column(
                "y", [target / 10 - 1 if kind == "multiclass" else target]
            )
        sample = Sample(len(frame), typed, labelled, absent=[], unused=[], errors=[])
        return assess(models[kind, family], sample, "model", "table")

    return assess_frame


def found(report):
    return {(alert.code, alert.column) for alert in report.alerts}


@pytest.mark.parametrize("kind", list(TARGETS))
@pytest.mark.parametrize(("rows", "trials"), [(200, 100), (2_000, 20), (80_000, 1)])
def test_fresh_rows_from_later_dates_seldom_alarm(check, kind, rows, trials):
    later = START + pd.Timedelta(days=400)
    reports = [check(make_frame(rows, seed, kind, later), kind) for seed in range(1, trials + 1)]
    assert sum(bool(report.alerts) for report in reports) <= 0.05 * trials


@pytest.mark.parametrize("rows", [200, 5_000])
@pytest.mark.parametrize(
    ("change", "alert"),
    [
        (lambda x: x.assign(amount=x["amount"] * 2.2), ("distribution", "amount")),
        (lambda x: x.assign(bonus=x["bonus"] * 100), ("distribution", "bonus")),
        (lambda x: x.assign(bonus=x["bonus"] / 100), ("distribution", "bonus")),
        (lambda x: x.assign(embedding=x["embedding"] * 5), ("distribution", "embedding")),
        (lambda x: x.replace({"plan": {"pro": "Premium"}}), ("unknown", "plan")),
        (lambda x: x.assign(shop="id-" + x["shop"]), ("unknown", "shop")),
        (lambda x: x.assign(seen=pd.Timestamp(0, tz="UTC")), ("distribution", "seen")),
        (lambda x: x.assign(age=np.nan), ("missing", "age")),
        (lambda x: x.assign(note=""), ("missing", "note")),
    ],
)
def test_a_broken_feed_is_caught_and_named(check, rows, change, alert):
    report = check(change(make_frame(rows, seed=1)))
    assert alert in found(report)
    assert {column for _, column in found(report)} <= {alert[1], None}
    assert report.headline == f"Drift in {alert[1]!r}: fix the input data"
    assert report.action == "mend the feed"
    assert all(x.action == report.action for x in report.alerts if x.column is None)


def test_a_slight_change_or_float32_values_are_no_drift_however_many_rows(check):
    frame = make_frame(50_000, seed=1)
    frame = frame.assign(amount=frame["amount"] * 1.02, age=frame["age"].astype(np.float32))
    assert not check(frame).alerts


def test_a_moved_population_asks_for_retraining(check):
    frame = make_frame(6_000, seed=1).drop(columns="y")
    report = check(frame.sample(3_000, weights=frame["amount"], replace=True, random_state=0))
    assert ("distribution", "amount") in found(report)
    assert report.action == "retrain"


def test_a_change_between_columns_shows_in_the_score(check):
    frame = make_frame(3_000, seed=1, kind="regression").drop(columns="y")
    tied = frame.assign(member=frame["amount"] > frame["amount"].quantile(0.7))
    assert found(check(tied, "regression")) == {("score", None)}


def test_scores_that_move_only_with_the_date_are_no_drift(check):
    frame = make_frame(3_000, seed=1, kind="regression", start=START + pd.Timedelta(days=400))
    report = check(frame.drop(columns="y"), "regression", "seasonal")
    assert report.score.distance.exceeded
    assert not report.alerts
    assert report.headline == UNDECIDED
    assert "the dates alone explain it" in report.unchecked[0]


def test_too_few_labels_or_rows_are_never_called_no_drift(check):
    frame = make_frame(20, seed=1)
    report = check(frame.assign(y=frame["amount"] < 1))
    assert (report.headline, report.alerts) == (UNDECIDED, [])
    assert any("takes 30 labelled rows, and the table has 20" in x for x in report.unchecked)
    assert "so few rows" in check(frame[:5].drop(columns="y")).unchecked[0]


def test_a_quiet_report_says_what_it_could_not_check(check):
    report = check(make_frame(500, seed=1).drop(columns="y"))
    assert report.headline == "No drift"
    assert ["'seen'" in report.unchecked[0], "no labels" in report.unchecked[1]] == [True, True]


def test_an_alert_names_the_share_that_moved_when_the_typical_value_did_not(check):
    frame = make_frame(2_000, seed=1).drop(columns="y")
    frame["age"] = np.where(frame["age"] < 30, 30, frame["age"])
    (alert,) = check(frame).alerts
    assert re.search(r"0\.0% of values are up to 2\d\.\d+, against 1\d\.\d% in", alert.message)
    totals = np.sum([(bar.recorded, bar.now) for bar in alert.chart], axis=0)
    assert totals == pytest.approx([1, 1], abs=0.01)


@pytest.mark.parametrize("kind", list(TARGETS))
def test_labels_that_no_longer_follow_the_columns_ask_for_retraining(check, kind):
    frame = make_frame(3_000, seed=1, kind=kind)
    report = check(frame.assign(y=frame["y"].to_numpy()[::-1]), kind)
    assert ("loss", None) in found(report)
    assert report.action == "retrain"


def test_a_changed_base_rate_asks_for_recalibration(check):
    frame = make_frame(3_000, seed=1, kind="regression")
    for kind, labels in (("regression", frame["y"] + 1), ("binary", frame["y"] > -1)):
        report = check(frame.assign(y=labels), kind)
        assert report.action == "recalibrate"
        assert "too low" in report.alerts[-1].message


def test_columns_come_in_order_of_importance(check):
    columns = check(make_frame(200, seed=1)).columns
    assert [column.name for column in columns[:3]] == ["amount", "member", "plan"]
    assert sum(column.reliance for column in columns) == pytest.approx(1)
