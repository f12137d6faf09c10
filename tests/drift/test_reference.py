import numpy as np
import pyarrow as pa
import pytest

from tabverdict.drift.periods import period_column, period_ranges, seen_range
from tabverdict.drift.trends import find_trends, off_trend
from tabverdict.table.schema import Column


def test_only_numbers_that_rise_with_the_time_are_trends():
    random = np.random.default_rng(0)
    counter = random.permutation(1_000).astype(float)
    day = counter // 10
    table = pa.table(
        {
            "day": np.where(counter == 500, np.nan, day),
            "counter": counter,
            "year": day // 60,
            "trend": day + random.normal(0, 5, 1_000),
            "constant": np.ones(1_000),
        }
    )
    columns = dict.fromkeys(table.column_names, Column(type="number"))
    assert set(find_trends(columns, table, ["day"], min_count=5)) == {"counter", "year"}
    assert not find_trends(columns, table, [], min_count=5)


@pytest.mark.parametrize(
    ("recorded", "later", "broken"),
    [
        (np.arange(1_000) // 100 + 1, [11, 12, 1], [30, 330, 11 / 30]),
        (np.arange(1_000) // 500 + 2023, [2024, 2025], [24, 20_250]),
        (np.arange(1_000) * 7 + 50_000, [57_100, 60_000], [57.1, 51_000, 570_000]),
    ],
    ids=["month", "year", "counter"],
)
def test_a_trend_may_go_on_but_not_leap(recorded, later, broken):
    table = pa.table({"day": np.arange(1_000.0), "x": recorded.astype(float)})
    columns = dict.fromkeys(table.column_names, Column(type="number"))
    trend = find_trends(columns, table, ["day"], min_count=5)["x"]
    assert not off_trend(trend, table["x"].to_numpy(), table["day"].to_numpy()).any()
    assert not off_trend(trend, np.array(later), np.full(len(later), 1_200)).any()
    assert off_trend(trend, np.array(broken), np.full(len(broken), 1_200)).all()


def test_periods_follow_a_date_that_the_table_is_sorted_by_and_no_birth_date():
    days = np.arange(500.0)
    table = pa.table({"born": np.random.default_rng(0).permutation(days), "seen": days})
    columns = dict.fromkeys(table.column_names, Column(type="time"))
    assert period_column(columns, table, time=None) == "seen"
    assert period_column({"born": columns["born"]}, table, time=None) is None


def test_sampling_noise_alone_widens_no_range():
    random, times = np.random.default_rng(0), np.arange(20_000.0)
    values = random.random((len(times), 2)) < np.column_stack([np.full(20_000, 0.5), times / 2e4])
    low, high = seen_range(values.mean(axis=0), period_ranges(values, times), span=0)
    assert high - low == pytest.approx([0, 1], abs=0.01)
