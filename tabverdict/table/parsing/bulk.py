"""Read the plainly written cells of a column in bulk, and leave the rest to its reader."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Bools, Floats
from tabverdict.table.parsing.spelling import MAX_CELL_CHARACTERS, TRUTHS, token

_PROBE = 64
_YEAR_ONE = -62_135_596_800


def unread(cells: pa.Array, values: Floats) -> Bools:
    """The cells that hold something, and for which `values` has no finite number."""
    return ~np.isfinite(values) & cells.is_valid().to_numpy(zero_copy_only=False)


def ids(cells: pa.Array, missing: list[str]) -> pa.Array | None:
    """A varied category whose cells all mean what they say. Few values are quicker one by one."""
    if len(cells) < 16 * _PROBE:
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
    if missing:
        texts = pc.if_else(pc.is_in(texts, pa.array(list(map(token, missing)))), "", texts)
    return texts


def _floats(cells: pa.Array) -> Floats:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        cells[:_PROBE].cast(kind)  # A cast that fails is slow, so fail on a few cells.
        return cells.cast(kind)
    return None


def numbers(cells: pa.Array, decimal: str) -> Floats | None:
    if is_numeric(cells.type):
        return _floats(cells)
    if pa.types.is_decimal(cells.type):
        return _floats(cells.cast(pa.string()))  # A direct cast may be off in the last digit.
    if not pa.types.is_string(cells.type):
        return None
    if decimal == "." and (parsed := _cast(cells, pa.float64())) is not None:
        return _floats(parsed)
    cells = pc.utf8_trim(cells, " ")
    plain = pc.match_substring_regex(cells, rf"^-?[0-9]+(\{decimal}[0-9]+)?([eE][+-]?[0-9]+)?$")
    cells = pc.if_else(plain, cells, None)
    return _floats(cells if decimal == "." else pc.replace_substring(cells, decimal, "."))


def times(cells: pa.Array, zone: str | None) -> Floats | None:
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


def vectors(cells: pa.Array, size: int) -> tuple[Floats, Bools] | None:
    lists = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    if not any(is_list(cells.type) for is_list in lists) or not is_numeric(cells.type.value_type):
        return None
    values = np.full((len(cells), size), np.nan, np.float32)
    whole = pc.list_value_length(cells).fill_null(0).to_numpy() == size
    with np.errstate(over="ignore"):
        values[whole] = _floats(cells.filter(whole).flatten()).reshape(-1, size)
    return values, ~whole | np.isinf(values).any(axis=1)
