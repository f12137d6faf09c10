"""Drift for a model with history features."""

import json

import numpy as np
import pyarrow as pa
import pytest

import tabverdict
from tabverdict.cli import main
from tabverdict.drift.history import pooled_history
from tests.forecasts import DAYS, WEEKS, model_file, payments, sales


@pytest.fixture
def drift(tmp_path_factory, tmp_path):
    def run(kind, rows, history):
        files = [tmp_path / name for name in ("rows.parquet", "past.parquet", "drift.json")]
        rows.to_parquet(files[0])
        history.to_parquet(files[1])
        model = model_file(tmp_path_factory, kind)
        code = main(map_str("drift", model, files[0], "--history", files[1], "--json", files[2]))
        return code, json.loads(files[2].read_text()) if code < 2 else None

    return run


def map_str(*arguments):
    return list(map(str, arguments))


@pytest.mark.parametrize(
    ("kind", "rows", "history"),
    [
        ("sales", sales(), sales()),
        ("sales", sales(WEEKS, WEEKS + 1), sales()),
        ("sales", sales(WEEKS, WEEKS + 4), sales()),
        ("sales", sales(140, 160), sales(0, 160)),
        ("payments", payments(), payments()),
        ("payments", payments(200, 2 * DAYS), payments(0, 2 * DAYS)),
    ],
)
def test_rows_of_the_same_population_are_quiet_at_any_lead_and_age(drift, kind, rows, history):
    code, report = drift(kind, rows, history)
    assert (code, report["alerts"]) == (0, [])


def test_growth_that_the_model_follows_is_no_alert(drift):
    rows, history = (x.assign(y=x["y"] * 1.8) for x in (sales(WEEKS, WEEKS + 4), sales()))
    code, report = drift("sales", rows.drop(columns="y"), history)
    assert (code, report["headline"]) == (0, "No alert, but drift is not ruled out")


def test_a_changed_history_is_named_in_words(drift):
    rows, history = sales(WEEKS, WEEKS + 4), sales()
    code, report = drift("sales", rows, history.assign(y=history["y"] * 100))
    assert code == 1
    assert any(
        "'mean of y over 4w by store, item' has moved" in x["message"] for x in report["alerts"]
    )
    _, report = drift("sales", rows, history.assign(store="renamed"))
    assert ("missing", "last value of y by store, item") in [
        (x["code"], x["column"]) for x in report["alerts"]
    ]


def test_history_that_is_too_old_is_an_error(drift, capsys):
    assert drift("sales", sales(WEEKS + 4, WEEKS + 5), sales())[0] == 2
    assert "too old for the horizon" in capsys.readouterr().err


def test_one_row_s_value_is_not_stored_for_being_carried_to_later_rows(tmp_path_factory):
    card = tabverdict.load(model_file(tmp_path_factory, "sales")).card
    spec = card.history.model_copy(update={"features": {"last": card.history.features["last"]}})
    y = np.concatenate([np.full(5, 2.0), np.random.default_rng(0).normal(size=17), [1e6]])
    rows = pa.table({"y": np.pad(y, (0, 9 * len(y))), "last": np.repeat(y, 10)})
    stored = pooled_history(rows, spec, 5)["last"].to_numpy()
    assert set(stored) & set(y) == {2}
    assert np.abs(stored - rows["last"].to_numpy())[stored < 1e3].max() < 2

    counts = sales()["y"].value_counts()
    rare = counts.index[counts < card.min_count].to_numpy()
    position = [x for x, y in card.columns.items() if y.type != "category"].index("last")
    background = [row[position] for row in card.background["numbers"] if row[position]]
    assert background
    assert np.isclose(np.c_[background], rare, rtol=0, atol=1e-7).any(axis=1).mean() < 0.3
