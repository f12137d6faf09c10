"""History features equal their plain definitions, and know only what their row may know."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tabverdict.errors import InputError
from tabverdict.io.documents import check
from tabverdict.table.history import HistorySpec, Past, rolling_cutoffs
from tabverdict.table.schema import Schema

FEATURES = {
    "last": {"stat": "last"},
    "second": {"stat": "last", "lag": 2, "of": "amount"},
    "mean": {"stat": "mean", "window": 7},
    "spent": {"stat": "sum", "of": "amount", "window": 3, "by": ["shop"]},
    "rows": {"stat": "count", "window": 5},
    "all": {"stat": "mean", "by": []},
    "elapsed": {"stat": "elapsed"},
    "season": {"stat": "mean", "window": 3, "season": 10},
    "lead": {"stat": "lead"},
}
COLUMNS = {
    "day": {"type": "number"},
    "shop": {"type": "category"},
    "item": {"type": "number"},
    "amount": {"type": "number"},
    "y": {"type": "number", "role": "target"},
}


def schema(**keys):
    content = {
        "files": {"table": "t.csv"},
        "target": {"column": "y", "task": "regression"},
        "time": "day",
        "series": ["shop", "item"],
        "columns": COLUMNS,
        "history": FEATURES,
    }
    return check(Schema, content | keys, "schema.yaml")


def events(seed, rows=300):
    """Irregular, with shared times, blanks and keys in mixed case."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "day": rng.integers(0, 80, rows) / 2,
            "shop": rng.choice(["a", "A", "b", "c", ""], rows),
            "item": rng.choice([1.0, 2.0, np.nan], rows, p=[0.5, 0.45, 0.05]),
            "amount": rng.normal(size=rows),
            "y": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
        }
    )
    return frame


def arrow(frame):
    return pa.table({name: pa.array(frame[name].to_numpy(), from_pandas=False) for name in frame})


def by_definition(past, row, horizon, gap, latest):
    earlier = past[past["day"] < row.day]
    end = earlier["day"][earlier["day"] <= latest].max() if horizon else row.day

    def within(rows, low, high):
        return rows[rows["day"].between(low, high, inclusive="right" if horizon else "left")]

    def lagged(rows, name, lag):
        rows = rows.dropna(subset=name).sort_values("day")
        return (
            rows[name][rows["day"] == rows["day"].iloc[-lag]].mean() if len(rows) >= lag else np.nan
        )

    shop = past[(past["shop"].str.lower() == row.shop.lower()) & (row.shop != "")]
    own = shop[shop["item"] == row.item]
    known, labelled = within(own, -99, end), within(own, -99, end - gap)
    centres = row.day - 10 * np.arange(1, 9)
    centre = max(centres[(centres <= end - gap) if horizon else (centres < end - gap)], default=0)
    return {
        "last": lagged(labelled, "y", 1),
        "second": lagged(known, "amount", 2),
        "mean": within(own, end - gap - 7, end - gap)["y"].mean(),
        "spent": within(shop, end - 3, end)["amount"].sum(),
        "rows": len(within(own, end - 5, end)),
        "all": within(past, -99, end - gap)["y"].mean(),
        "elapsed": row.day - known["day"].max(),
        "season": within(labelled, centre - 1.5, centre + 1.5)["y"].mean(),
        "lead": row.day - end,
    }


@pytest.mark.parametrize(("horizon", "gap"), [(None, 0), (None, 10), (15, 0), (15, 2.5)])
def test_each_feature_is_its_definition(horizon, gap):
    past, rows = events(0), events(1, 60)
    rows.loc[:5, "shop"] = "new"
    latest = rows["day"].to_numpy() - np.random.default_rng(2).uniform(0, 15, len(rows))
    found = Past(HistorySpec.of(schema(horizon=horizon), gap), arrow(past)).features(
        arrow(rows), latest
    )
    expected = [
        by_definition(past, row, horizon, gap, latest[row.Index]) for row in rows.itertuples()
    ]
    pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected, dtype=float))
    assert pd.DataFrame(found).count().min() > 10


@pytest.mark.parametrize("horizon", [None, 15])
def test_nothing_that_a_row_may_not_know_changes_a_bit(horizon):
    spec, past = HistorySpec.of(schema(horizon=horizon), gap=4), events(0)
    rows = arrow(events(1, 40).assign(day=25.0))
    changed = past.sample(frac=1, random_state=0)
    changed.loc[changed["day"] >= 25, ["amount", "shop"]] = 1e12, "b"
    changed.loc[changed["day"] >= 21, "y"] = 1e12
    before, after = (Past(spec, arrow(x)).features(rows) for x in (past, changed))
    np.testing.assert_equal(after, before)


def test_one_row_as_arrays_gets_what_it_gets_in_a_table():
    past, rows = Past(HistorySpec.of(schema(horizon=15), 0), arrow(events(0))), events(1, 30)
    together = past.features(arrow(rows))
    for at in range(len(rows)):
        alone = past.features({name: np.asarray(rows[name])[[at]] for name in rows})
        np.testing.assert_equal(alone, {name: x[[at]] for name, x in together.items()})


@pytest.mark.parametrize("ties", [True, False])
def test_the_size_of_a_block_changes_nothing(monkeypatch, ties):
    frame = events(0) if ties else events(0).assign(day=np.arange(300) / 7)
    past, rows = Past(HistorySpec.of(schema(), 2), arrow(frame)), events(1, 60)
    whole = past.features(arrow(rows))
    expected = [by_definition(frame, row, None, 2, None)["second"] for row in rows[:9].itertuples()]
    np.testing.assert_allclose(whole["second"][:9], expected)
    monkeypatch.setattr("tabverdict.table.history.BLOCK_ROWS", 7)
    np.testing.assert_equal(past.features(arrow(rows)), whole)


def test_an_empty_history_gives_no_past():
    found = Past(HistorySpec.of(schema(), 0), arrow(events(0)).slice(0, 0)).features(
        arrow(events(1, 5))
    )
    assert np.isnan([found["all"], found["last"]]).all()
    assert not found["rows"].any()


def test_later_rows_are_scored_at_every_lead_up_to_the_horizon():
    times = np.arange(11.0, 20)
    assert list(times - rolling_cutoffs(times, 10, 4)) == [1, 2, 3, 4, 1, 2, 3, 4, 1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"time": None}, "need a time column"),
        ({"horizon": "8w"}, "horizon: give it as a plain number"),
        ({"series": ["y"]}, "is the target"),
        ({"history": {"amount": {"stat": "last"}}}, "a column has this name"),
        ({"history": {"x": {"stat": "mean", "of": "shop"}}}, "is no number"),
        ({"history": {"x": {"stat": "mean", "of": "amont"}}}, "Did you mean 'amount'"),
        ({"history": {"x": {"stat": "count", "level": True}}}, "x.level"),
        ({"history": {"x": {"stat": "mean", "season": 7}}}, "needs a window"),
    ],
)
def test_a_mistaken_entry_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        schema(**keys)
