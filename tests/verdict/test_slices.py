import numpy as np
import pyarrow as pa
import pytest

from tabverdict.table.schema import Schema
from tabverdict.verdict.slices import DAY, MISSING, MOST_LEVELS, make_slices

NUMBERS = np.append(np.arange(199.0), np.nan)


@pytest.mark.parametrize(
    ("kind", "cells", "first", "last"),
    [
        ("category", ["a"] * 150 + [""] * 50, "a", MISSING),
        ("category", [f"level {n % 40}" for n in range(200)], "level 0", "(28 more)"),
        ("number", NUMBERS, "0 to 39", MISSING),
        ("boolean", np.arange(200.0) % 2, "false", "true"),
        ("time", NUMBERS * DAY, "1970-01-01 to 1970-02-09", MISSING),
        ("number", NUMBERS * np.nan, MISSING, MISSING),
    ],
)
def test_each_row_falls_in_one_of_a_few_labelled_slices(kind, cells, first, last):
    columns = {
        "x": {"type": kind, "role": "ignore", "segment": True},
        "amount": {"type": "number"},
        "y": {"type": "number", "role": "target"},
    }
    target = {"column": "y", "task": "regression"}
    schema = Schema(files={"table": "t.csv"}, target=target, columns=columns)
    (slicing,) = make_slices(schema, pa.table({"x": cells}))
    labels, positions = zip(*slicing.slices, strict=True)
    assert (labels[0], labels[-1]) == (first, last)
    assert len(labels) <= MOST_LEVELS + 1
    assert sorted(np.concatenate(positions)) == list(range(200))
