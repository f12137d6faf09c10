"""Work out how a table writes decimals and dates. Only `init` does, and the schema keeps it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.table.parsing.dates import proven_order
from tabverdict.table.parsing.numerals import bare_number, with_mark
from tabverdict.table.parsing.spelling import tidy
from tabverdict.table.raw import plain_array
from tabverdict.table.schema import ColumnSpec, ReadOptions

_CELLS_ASKED = 200
_DAY_PAST_TWELVE = r"^\D*(\d\d?\D+)?(1[3-9]|[23]\d)\D"
_SHORT = 64


def detect_conventions(
    options: ReadOptions, raw: pa.Table, columns: Mapping[str, ColumnSpec]
) -> ReadOptions:
    """`options`, with what is unset filled in where the cells prove a convention.

    One 31/01/2024 shows what 01/02/2024 means in the same table. A cell that contradicts the
    result is reported as unreadable, so no table is read by two conventions at once.
    """
    texts = {
        name: cells
        for name, column in columns.items()
        if column.type in ("number", "time")
        and not column.parts
        and pa.types.is_string((cells := plain_array(raw[name])).type)
    }
    dates = (
        text
        for name, cells in texts.items()
        if columns[name].type == "time"
        for text in _matching(cells, _DAY_PAST_TWELVE)
    )
    numbers = {name: cells for name, cells in texts.items() if columns[name].type == "number"}

    def written_with(mark: str) -> list[str]:
        return [
            bare_number(text, columns[name].unit)
            for name, cells in numbers.items()
            for text in _matching(cells, mark)
        ]

    decimal = options.decimal or _decimal(written_with)
    found: dict[str, object] = {
        "date_order": options.date_order or _majority(map(proven_order, dates)),
        "decimal": decimal,
    }
    if decimal == "," and "thousands" not in options.model_fields_set:
        found["thousands"] = any(map(_marks, written_with(".")))
    return options.model_copy(update=found)


def _decimal(written_with: Callable[[str], list[str]]) -> str | None:
    commas = [text for text in written_with(",") if _marks(text)]
    if not commas:
        return None
    points = written_with(".")
    proven = _majority(marks for marks in map(_marks, commas + points) if len(marks) == 1)
    # 12,5 in one column does not prove that 1.234 in another means over a thousand.
    readings = set(map(_marks, points))
    return None if proven == "," and ".," in readings and "," not in readings else proven


def _marks(text: str) -> str:
    """The decimal marks under which this is a number."""
    return "".join(mark for mark in ".," if with_mark(text, mark) is not None)


def _matching(cells: pa.Array, pattern: str) -> list[str]:
    """Some of the different cells that hold this character or match this pattern."""
    if len(pattern) == 1:
        if pattern.encode() not in bytes(cells.buffers()[2] or b""):
            return []
        hits = pc.match_substring(cells, pattern)
    else:
        hits = pc.match_substring_regex(cells, pattern)
    texts = pc.unique(cells.filter(hits))[:_CELLS_ASKED].to_pylist()
    return [tidy(text) for text in texts if len(text) < _SHORT]


def _majority(votes: Iterable[str | None]) -> str | None:
    ranked = Counter(filter(None, votes)).most_common(2)
    tied = len(ranked) == 2 and ranked[0][1] == ranked[1][1]
    return ranked[0][0] if ranked and not tied else None
