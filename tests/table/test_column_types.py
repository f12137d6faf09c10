import numpy as np
import pytest

from tabverdict.table.column_types import COLUMN_TYPES
from tabverdict.table.schema import ColumnSpec, ReadOptions

SAMPLES = [
    (ColumnSpec(type="number"), [1.5]),
    (ColumnSpec(type="boolean"), [1.0]),
    (ColumnSpec(type="category"), ["pro"]),
    (ColumnSpec(type="text"), ["late again"]),
    (ColumnSpec(type="time", zone="Asia/Tokyo"), [-86_400.5]),
    (ColumnSpec(type="time", zone="Asia/Tokyo", parts=["year", "month"]), [1_704_034_800.0]),
    (ColumnSpec(type="vector", size=2), [0.5, 2.0]),
]


def test_every_type_has_a_sample():
    assert {column.type for column, _ in SAMPLES} == set(COLUMN_TYPES)


@pytest.mark.parametrize(("column", "typed"), SAMPLES)
def test_a_value_and_a_blank_read_back_from_their_raw_cells(column, typed):
    handler = column.handler
    for values in (typed, np.ravel(handler.blank).tolist()):
        cells = list(handler.raw_cells("x", values).values())
        read = handler.reader(ReadOptions())(cells if column.parts else cells[0])
        np.testing.assert_array_equal(np.ravel(read), values)
        assert handler.is_missing(handler.to_arrow([read]))[0].as_py() == (values is not typed)
