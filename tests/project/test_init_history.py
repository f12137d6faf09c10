"""What `init` proposes for a table that runs through time."""

import numpy as np
import pandas as pd
import pytest

from tabverdict.cli import main
from tabverdict.table.schema import read_schema
from tests.projects import workspace


@pytest.fixture(autouse=True)
def _with_two_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    weeks = pd.date_range("2021-01-04", periods=110, freq="7D")
    index = pd.MultiIndex.from_product(
        [[1, 2, 3], ["tea", "jam"], weeks], names=["store", "item", "week"]
    )
    panel = index.to_frame(index=False).assign(
        promo=rng.choice(["y", "n"], 660), y=rng.gamma(9, 9, 660)
    )
    panel.to_csv("panel.csv", index=False)
    moments = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.uniform(0, 90, 3000), "D").round("s")
    events = {"at": moments, "card": rng.integers(0, 99, 3000), "amount": rng.lognormal(3, 1, 3000)}
    pd.DataFrame(events | {"y": rng.random(3000) < 0.1}).to_csv("events.csv", index=False)


def proposed(table, *options):
    assert main(["init", table, "--target", "y", *options]) == 0
    schema = read_schema(workspace.schema)
    return schema, {(x.stat, x.of, x.window, x.season) for x in schema.history.values()}


def test_with_a_time_alone_it_prints_the_series_and_a_horizon(capsys):
    assert not proposed("panel.csv", "--time", "week")[1]
    assert "--series store --series item --horizon 5w" in capsys.readouterr().out


def test_a_panel_gets_lags_means_seasons_and_a_level():
    schema, entries = proposed(
        "panel.csv", "--time=week", "--series=Store", "--series=item", "--horizon=8w"
    )
    assert (schema.series, schema.horizon) == (["store", "item"], "8w")
    assert {
        ("last", None, None, None),
        ("mean", None, "1w", "52w"),
        ("lead", None, None, None),
    } <= entries
    assert [x.window for x in schema.history.values() if x.level] == ["52w"]


def test_events_get_counts_amounts_and_the_time_since_the_last():
    schema, entries = proposed("events.csv", "--time=at", "--series=card")
    assert {
        ("count", None, "1d", None),
        ("sum", "amount", "1d", None),
        ("elapsed", None, None, None),
    } <= entries
    assert not any(x.level or x.stat == "lead" for x in schema.history.values())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--series=store"], "need --time"),
        (["--time=week", "--series=shop"], "no column 'shop'"),
        (["--time=week", "--horizon=8"], "with a unit, as in 8w"),
        (["--time=week", "--horizon=soon"], "a duration such as 30d"),
    ],
)
def test_a_mistake_is_named(capsys, options, cause):
    assert main(["init", "panel.csv", "--target", "y", *options]) == 2
    assert cause in capsys.readouterr().err
