import numpy as np
import pyarrow as pa

from tabverdict.drift.reference import find_time_proxies
from tabverdict.table.schema import Column


def test_only_numbers_that_rise_with_the_time_are_time_proxies():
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
    assert find_time_proxies(columns, table, time="day") == {"day", "counter", "year"}
    assert find_time_proxies(columns, table, time=None) == set()
    assert "year" in find_time_proxies(columns | {"day": Column(type="time")}, table, time=None)
