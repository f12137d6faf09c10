"""A model with history features, from Python and the command line."""

from contextlib import chdir

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import tabverdict
from tabverdict.cli import main
from tabverdict.runtime.session import Scorer
from tests.forecasts import DAYS, START, WEEKS, model_file, payments, sales
from tests.projects import workspace


@pytest.fixture
def forecaster(tmp_path_factory):
    return model_file(tmp_path_factory, "sales")


@pytest.fixture
def detector(tmp_path_factory):
    return model_file(tmp_path_factory, "payments")


def by_command(model, rows, history, folder, *options):
    rows.to_csv(folder / "rows.csv", index=False)
    history.to_csv(folder / "past.csv", index=False)
    files = [model, folder / "rows.csv", "--history", folder / "past.csv"]
    assert main(["predict", *map(str, files), "-o", str(folder / "out.parquet"), *options]) == 0
    return pd.read_parquet(folder / "out.parquet")


def graph_inputs(model, rows, history, monkeypatch):
    """The history features that reach the graph."""
    model, seen, run = tabverdict.load(model), [], Scorer.run
    monkeypatch.setattr(Scorer, "run", lambda *x: seen.append(x[1]["numbers"]) or run(*x))
    model.predict(rows, history=history)
    names = list(model.card.history.features)
    return pd.DataFrame(np.vstack(seen)[:, -len(names) :], columns=names)


def training_inputs(model):
    with chdir(next(x for x in model.parents if x.name.startswith("forecast-"))):
        return pq.read_table(workspace.work.model_inputs).to_pandas()


def test_events_get_the_features_that_they_had_in_training(detector, monkeypatch):
    trained = training_inputs(detector)
    rows = payments().head(len(trained)).drop(columns="y")
    found = graph_inputs(detector, rows, payments().sample(frac=1, random_state=0), monkeypatch)
    pd.testing.assert_frame_equal(found, trained[found.columns], check_exact=True)
    assert found.nunique().min() > 10


@pytest.mark.parametrize("lead", [1, 4])
def test_a_forecast_gets_the_features_of_training_at_its_lead(forecaster, monkeypatch, lead):
    trained = training_inputs(forecaster)
    weeks = (trained["week"] - START.timestamp()) / (7 * 86_400)
    trained = trained[(trained["lead"] == lead * 7 * 86_400) & (weeks > 20)]
    week = int(weeks[trained.index[-1]])
    trained = trained[weeks[trained.index] == week]
    rows, history = sales().loc[trained.index], sales(0, week - lead + 1)
    found = graph_inputs(forecaster, rows, history, monkeypatch)
    np.testing.assert_array_equal(found, trained[found.columns])


def test_every_way_in_gives_the_same_scores_and_reasons_in_words(forecaster, tmp_path):
    rows, history = sales(WEEKS, WEEKS + 4).drop(columns="y"), sales()
    expected = tabverdict.load(forecaster).predict(rows, explain=20, history=history)
    loaded = tabverdict.load(forecaster, history=history)
    alone = [loaded.predict_one(row, explain=20) for row in rows.to_dict("records")]
    for found in (
        pd.DataFrame(alone),
        by_command(forecaster, rows, history, tmp_path, "--explain=20"),
    ):
        pd.testing.assert_frame_equal(found, expected)
    assert (expected["prediction"] - sales(WEEKS, WEEKS + 4)["y"]).abs().mean() < 4
    assert {"mean of y over 4w by store, item", "price"} < set(expected.iloc[0])


def test_what_a_forecast_may_not_know_leaves_it_alone(forecaster, tmp_path):
    rows, history = sales(WEEKS, WEEKS + 4), sales()
    expected = by_command(forecaster, rows, history, tmp_path)
    # The last week's rows, without the weeks between, and with other labels.
    alone = by_command(forecaster, rows.tail(20).assign(y=1e6), history, tmp_path)
    np.testing.assert_array_equal(alone, expected.tail(20))
    planned = pd.concat([history, rows.assign(y=np.nan)])
    np.testing.assert_array_equal(by_command(forecaster, rows, planned, tmp_path), expected)
    future = pd.concat([history, rows.assign(y=1e6, price=9)])
    model = tabverdict.load(forecaster)
    np.testing.assert_array_equal(model.predict(rows.head(20), history=future), expected.head(20))
    assert not model.predict(rows, history=history.assign(y=1)).equals(expected)


def test_labels_within_the_gap_leave_a_score_alone_and_their_rows_count(detector, tmp_path):
    history, row = payments(), payments(DAYS, DAYS + 1).head(1)
    recent = history["at"] > row["at"][0] - pd.Timedelta("3D")
    expected = by_command(detector, row, history, tmp_path, "--explain=9")
    for label in ("YES", None):
        changed = history.assign(y=history["y"].mask(recent, label))
        assert by_command(detector, row, changed, tmp_path, "--explain=9").equals(expected)
    assert not by_command(detector, row, history.assign(y="no"), tmp_path).equals(expected)


def test_a_series_with_no_past_is_scored(forecaster):
    rows = sales(WEEKS, WEEKS + 2).assign(store="new")
    with pytest.warns(UserWarning, match="The history gives most rows no 'last value of y by"):
        assert tabverdict.load(forecaster).predict(rows, history=sales()).notna().all(axis=None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: None, "needs history: .* 'week', 'store', 'item', 'y', 'price'"),
        (lambda x: x.iloc[:-20], "Row 61 .* 2022-08-08, and the history ends at 2022-07-04.* 4w"),
        (lambda x: x.assign(y=x["y"][:-20]), "the history's labels end at 2022-07-04"),
        (lambda x: x.assign(y=np.nan), "has no value of 'y'"),
        (lambda x: x.iloc[:0], "no history"),
        (lambda x: x.drop(columns="store"), "The history has no column 'store'"),
        (lambda x: x.assign(y="many"), "the history has 1 error"),
        (lambda x: "sales.csv", "takes a pandas DataFrame"),
    ],
)
def test_unfit_history_is_an_error(forecaster, change, message):
    with pytest.raises(tabverdict.InputError, match=message):
        tabverdict.load(forecaster).predict(sales(WEEKS, WEEKS + 4), history=change(sales()))


def test_without_a_horizon_history_must_be_current(detector):
    model = tabverdict.load(detector, history=payments())
    assert len(model.predict(payments(DAYS, DAYS + 1)))
    row = payments(DAYS + 3, DAYS + 4).iloc[0].to_dict()
    with pytest.raises(tabverdict.InputError, match="at most 2d old"):
        model.predict_one(row)
    with pytest.raises(tabverdict.InputError, match="has a hole"):
        model.predict_one(row, history=pd.concat([payments(), payments(DAYS + 9, DAYS + 10)]))
    with pytest.raises(tabverdict.InputError, match="has no 'at'"):
        model.predict_one(row | {"at": None})


def test_the_command_names_the_fault_and_writes_nothing(forecaster, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sales(WEEKS, WEEKS + 5).to_csv("rows.csv", index=False)
    sales().to_csv("past.csv", index=False, sep=";", decimal=",")
    command = ["predict", str(forecaster), "rows.csv", "-o"]
    for options, message in [
        ("out.csv", "Add --history TABLE"),
        ("out.csv --history past.csv --set history.decimal=,", "Row 82 of rows.csv is at"),
        ("past.csv --history past.csv", "would change the history"),
    ]:
        assert main(command + options.split()) == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "out.csv").exists()
