from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabverdict.errors import InputError
from tabverdict.runtime.rows import cell_reader
from tabverdict.table.parsing.coerce import coerce_table, frame_table
from tabverdict.table.schema import Column, ReadOptions
from tests.table.reading import values

NUMBER, CATEGORY, TIME = Column(type="number"), Column(type="category"), Column(type="time")
BOOLEAN, VECTOR = Column(type="boolean"), Column(type="vector", size=2)
BERLIN = Column(type="time", zone="Europe/Berlin")
PLAIN, COMMA, POINT = ReadOptions(), ReadOptions(decimal=","), ReadOptions(decimal=".")
DOLLARS, SECONDS = Column(type="number", unit="$"), Column(type="number", unit="seconds")
NOON = datetime(2024, 1, 31, 12, tzinfo=UTC).timestamp()


def typed(cells, column, options=PLAIN):
    raw = frame_table(pd.DataFrame({"x": cells}), {"x": column})
    table = coerce_table(raw, {"x": column}, options, "the frame")
    assert table["x"].null_count == 0
    return values(table)["x"]


def one(cell, column, options=PLAIN):
    value = cell_reader("x", column, options)(cell)
    return value.tolist() if isinstance(value, np.ndarray) else None if value != value else value


@pytest.mark.parametrize(
    ("column", "options", "cells", "expected"),
    [
        (CATEGORY, PLAIN, [1, 1.0, "1", "1.0", " 1 ", "'1'", np.int8(1), Decimal("1.0")], "1"),
        (CATEGORY, PLAIN, [True, "TRUE", np.True_], "true"),
        (CATEGORY, PLAIN, [10**22 + 1, "10000000000000000000001"], "10000000000000000000001"),
        (CATEGORY, PLAIN, [None, np.nan, pd.NA, pd.NaT, "", " "], ""),
        (CATEGORY, PLAIN, [2**53 + 1, "9007199254740993.0"], "9007199254740993"),
        (CATEGORY, PLAIN, ["NA"], "NA"),
        (Column(type="category", digits=5), PLAIN, [1234, 1234.0, "01234"], "01234"),
        (Column(type="category", missing=["?", -1]), PLAIN, ["?", -1, "-1.0"], ""),
        (NUMBER, PLAIN, [1234.5, "1234.5", "1,234.5", "1 234.5", "1.2345E3", "+1234.50"], 1234.5),
        (NUMBER, COMMA, [1234.5, "1234,5", "1.234,5", "1\u00a0234,5", Decimal("1234.5")], 1234.5),
        (NUMBER, COMMA, ["1.000", 1000], 1000),
        (NUMBER, POINT, ["1,000", "1000."], 1000),
        (NUMBER, PLAIN, [16777217, "16777217"], 16777217),
        (NUMBER, PLAIN, [None, np.nan, pd.NA, "", "NA", "n/a", "NULL", "?"], None),
        (Column(type="number", missing=[-999, "inf"]), PLAIN, [-999, "-999.0", np.inf], None),
        (Column(type="number", unit="$"), PLAIN, ["-$5", "$-5", "-5 $", -5], -5),
        (NUMBER, COMMA, [1.125, "1,125"], 1.125),
        (DOLLARS, PLAIN, ["$(13.25)", "($13.25)", "$ (13.25)", "13.25-", "(13.25)"], -13.25),
        (DOLLARS, PLAIN, ["$-", " $ -  ", "- $"], 0),
        (DOLLARS, PLAIN, ["-"], None),
        (SECONDS, PLAIN, ["13:08:00", "13:08", "1:08 PM", time(13, 8), "P0DT13H8M0S"], 47280),
        (SECONDS, COMMA, ["1 days 02:00:00.5", "26:00:00.5", timedelta(1, 7200.5)], 93600.5),
        (SECONDS, PLAIN, ["-1 days +23:00:00", "-1:00:00", "-1 day, 23:00:00", -3600], -3600),
        (Column(type="time", last_year=2020), PLAIN, ["31/12/64", "1964-12-31"], -157852800),
        (BOOLEAN, PLAIN, [True, 1, 1.0, "TRUE", "yes"], 1),
        (BOOLEAN, PLAIN, [None, pd.NA, np.nan, ""], None),
        (
            TIME,
            PLAIN,
            [
                *("2024-01-31 12:00", "2024-01-31T13:00:00+01:00", "2024-01-31 12:00:00 UTC"),
                *("31/01/2024 12:00", "1/31/2024 12:00 PM", "Wed, 31 Jan 2024 07:00:00 -0500"),
                *(datetime(2024, 1, 31, 12), pd.Timestamp("2024-01-31 21:00", tz="Asia/Tokyo")),
                *(np.datetime64("2024-01-31T12:00", "ns"), NOON, NOON * 1000, 45322.5),
            ],
            NOON,
        ),
        (TIME, PLAIN, [date(2024, 1, 31), 20240131, "31-Jan-24"], NOON - 12 * 3600),
        (BERLIN, PLAIN, ["2024-01-31 13:00", datetime(2024, 1, 31, 13), "2024-01-31T12Z"], NOON),
        (VECTOR, PLAIN, [[1, 2.5], np.array([1, 2.5]), "[1, 2.5]", "[1.  2.5]"], [1, 2.5]),
    ],
)
def test_a_value_means_the_same_however_it_arrives(column, options, cells, expected):
    for cell in cells:
        assert one(cell, column, options) == expected, cell
        assert typed([cell], column, options) == [expected], cell
    assert typed(pd.Series(cells, dtype=object), column, options) == [expected] * len(cells)


@pytest.mark.parametrize(
    ("column", "options", "cell", "cause"),
    [
        (NUMBER, PLAIN, "1,5", "read.decimal"),
        (NUMBER, PLAIN, "1,234", "read.decimal"),
        (NUMBER, COMMA, "12.5", "read.decimal is ','"),
        (NUMBER, PLAIN, "12 kg", "not a number"),
        (NUMBER, PLAIN, "1_000", "not a number"),
        (NUMBER, PLAIN, np.inf, "not a finite number"),
        (NUMBER, PLAIN, "1e999", "not a finite number"),
        (NUMBER, ReadOptions(decimal=",", thousands=False), "1.125", "decimals or thousands"),
        (NUMBER, PLAIN, "12:30", "not a number"),
        (DOLLARS, PLAIN, "-$-5", "not a number"),
        (Column(type="number", unit="days"), PLAIN, timedelta(2), "number of days"),
        (CATEGORY, PLAIN, float(2**53 + 9), "lost digits"),
        (CATEGORY, PLAIN, "1.23457E+11", "lost digits"),
        (BOOLEAN, PLAIN, 2, "not true or false"),
        (TIME, PLAIN, "01/02/2024", "read.date_order"),
        (TIME, ReadOptions(date_order="mdy"), "13/02/2024", "read.date_order is mdy"),
        (TIME, PLAIN, "2024-02-30", "not a date"),
        (TIME, PLAIN, 7, "not a date"),
        (VECTOR, PLAIN, [1, 2, 3], "list of 2"),
        (VECTOR, PLAIN, [1, 1e300], "finite"),
    ],
)
def test_an_unreadable_cell_is_reported_with_its_column_and_row(column, options, cell, cause):
    with pytest.raises(InputError, match=f"'x'.*{cause}"):
        one(cell, column, options)
    with pytest.raises(InputError, match=f"'x', 1 cell .row 2 .*{cause}"):
        typed([None, cell], column, options)


def test_pandas_own_types_keep_their_missing_values():
    assert typed(pd.array([1, pd.NA], "Int64"), NUMBER) == [1, None]
    assert typed(pd.array([2**62 + 1, pd.NA], "Int64"), CATEGORY) == [str(2**62 + 1), ""]
    assert typed(pd.array([True, pd.NA], "boolean"), BOOLEAN) == [1, None]
    assert typed(pd.Categorical([7, None]), CATEGORY) == ["7", ""]
    assert typed(pd.Categorical(["a", 7]), CATEGORY) == ["a", "7"]
    assert typed(pd.to_datetime(["2024-01-31 12:00", None]), TIME) == [NOON, None]
    assert typed(pd.period_range("2024-01", periods=1, freq="M"), TIME) == [1704067200]


@pytest.mark.parametrize("kind", ["category", "text", "time", "boolean", "number"])
def test_an_empty_column_read_as_float_is_missing_in_any_type(kind):
    assert typed([np.nan], Column(type=kind)) == ["" if kind in ("category", "text") else None]


def test_a_time_is_assembled_from_its_parts():
    columns = {"when": Column(type="time", parts=["year", "month", "day"])}
    raw = pa.table({"day": [31.0, None], "month": ["January", "2"], "year": [2024, 2024]})
    assert values(coerce_table(raw, columns, PLAIN, "rows"))["when"] == [NOON - 43200, None]
    assert one((2024, 1, "31"), columns["when"]) == NOON - 43200
    with pytest.raises(InputError, match="do not make a date"):
        one((2024, 2, 30), columns["when"])


def test_columns_are_found_by_name_and_the_frame_is_left_alone():
    frame = pd.DataFrame({"extra": [0], "a": [1], "A": [2], " Größe": [3]}, index=[9])
    before, columns = frame.copy(), dict.fromkeys(["größe", "A", "a"], NUMBER)
    table = coerce_table(frame_table(frame, columns), columns, PLAIN, "the frame")
    assert table.to_pylist() == [{"größe": 3, "A": 2, "a": 1}]
    pd.testing.assert_frame_equal(frame, before)
    with pytest.raises(InputError, match=r"no column 'extras'\. Did you mean 'extra'"):
        frame_table(frame, {"extras": NUMBER})


CELLS = st.one_of(
    st.text("0123456789.,-+e :/TZ'", max_size=12),
    st.floats().map(str),
    st.datetimes(
        datetime(1700, 1, 1), datetime(2200, 1, 1), timezones=st.sampled_from([None, UTC])
    ).map(str),
    st.sampled_from(["TRUE", "nan", "0x1F", "2024-01-31T24:00", "0000-01-01", "2024-03-31 02:30"]),
)
IDS = [f"id{number}" for number in range(1100)]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(CELLS, st.sampled_from([PLAIN, COMMA]))
def test_short_cuts_for_whole_columns_agree_with_single_cells(cell, options):
    for column in (NUMBER, TIME, BERLIN, CATEGORY):
        raw = pa.table({"x": [cell, *(IDS if column is CATEGORY else [])]})
        try:
            expected = one(cell, column, options)
        except InputError:
            with pytest.raises(InputError):
                coerce_table(raw, {"x": column}, options, "rows")
        else:
            assert values(coerce_table(raw, {"x": column}, options, "rows")[:1])["x"] == [expected]
