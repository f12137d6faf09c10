"""Read the plainly written cells of a column in bulk, and leave the rest to `cells`."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Bools, Floats
from tabverdict.table.limits import MAX_CELL_CHARACTERS
from tabverdict.table.parsing.cells import TRUTHS, missing_numbers
from tabverdict.table.parsing.spelling import token
from tabverdict.table.schema import Column, ReadOptions

_PROBE = 64
_YEAR_ONE = -62_135_596_800


def read_in_bulk(cells: pa.Array, column: Column, options: ReadOptions) -> tuple[Floats, Bools]:
    """Values, and which of them are still to be read."""
    values = None
    if column.type == "number":
        values = _numbers(cells, options.decimal or ".")
    elif column.type == "time" and not column.missing:
        values = _times(cells, column.zone)
    elif column.type == "vector":
        return _vectors(cells, column.size or 1)
    if values is None:
        return np.full(len(cells), np.nan), np.ones(len(cells), bool)
    pending = ~np.isfinite(values)
    if cells.null_count:
        pending &= cells.is_valid().to_numpy(zero_copy_only=False)
    if column.missing:
        values = np.where(np.isin(values, list(missing_numbers(column))), np.nan, values)
    return values, pending


def plain_ids(cells: pa.Array, column: Column) -> pa.Array | None:
    """A varied category whose cells all mean what they say. Few values are quicker one by one."""
    if column.type != "category" or column.digits or len(cells) < 16 * _PROBE:
        return None
    if not (pa.types.is_integer(cells.type) or pa.types.is_string(cells.type)):
        return None
    if len(pc.unique(cells[: 4 * _PROBE])) < 2 * _PROBE:
        return None
    texts = cells.cast(pa.string()).fill_null("")
    if pa.types.is_string(cells.type):
        plain = pc.all(pc.match_substring_regex(texts, r"^[\w@:/-]*$")).as_py()
        if not plain or pc.max(pc.binary_length(texts)).as_py() > MAX_CELL_CHARACTERS:
            return None
        if pc.any(pc.is_in(pc.ascii_lower(texts), pa.array(list(TRUTHS)))).as_py():
            return None
    if column.missing:
        texts = pc.if_else(pc.is_in(texts, pa.array(list(map(token, column.missing)))), "", texts)
    return texts


def _floats(cells: pa.Array) -> Floats:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        cells[:_PROBE].cast(kind)  # A cast that fails is slow, so fail on a few cells.
        return cells.cast(kind)
    return None


def _numbers(cells: pa.Array, decimal: str) -> Floats | None:
    if _is_numeric(cells.type):
        return _floats(cells)
    if pa.types.is_decimal(cells.type):
        return _floats(cells.cast(pa.string()))  # A direct cast may be off in the last digit.
    if not pa.types.is_string(cells.type):
        return None
    if decimal == "." and (numbers := _cast(cells, pa.float64())) is not None:
        return _floats(numbers)
    cells = pc.utf8_trim(cells, " ")
    plain = pc.match_substring_regex(cells, rf"^-?[0-9]+(\{decimal}[0-9]+)?([eE][+-]?[0-9]+)?$")
    cells = pc.if_else(plain, cells, None)
    return _floats(cells if decimal == "." else pc.replace_substring(cells, decimal, "."))


def _times(cells: pa.Array, zone: str | None) -> Floats | None:
    moments = None
    if pa.types.is_timestamp(cells.type):
        moments = cells if cells.type.tz or not zone else None
    elif pa.types.is_string(cells.type) or pa.types.is_date(cells.type):
        if pa.types.is_string(cells.type):
            moments = _cast(cells, pa.timestamp("us", "UTC"))
        if moments is None and not zone:
            moments = _cast(cells, pa.timestamp("us"))
    if moments is None:
        return None
    seconds = _floats(moments.cast(pa.int64())) / 1e6
    return np.where(seconds < _YEAR_ONE, np.nan, seconds)


def is_number_list(kind: pa.DataType) -> bool:
    lists = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(is_list(kind) for is_list in lists) and _is_numeric(kind.value_type)


def _vectors(cells: pa.Array, size: int) -> tuple[Floats, Bools]:
    values = np.full((len(cells), size), np.nan, np.float32)
    if not is_number_list(cells.type):
        return values, np.ones(len(cells), bool)
    whole = pc.list_value_length(cells).fill_null(0).to_numpy() == size
    with np.errstate(over="ignore"):
        values[whole] = _floats(cells.filter(whole).flatten()).reshape(-1, size)
    return values, ~whole | np.isinf(values).any(axis=1)
