"""What one cell means. Whole columns take short cuts, but this module defines the result."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from tabverdict.arrays import Array
from tabverdict.errors import InputError
from tabverdict.table.faults import Unreadable, shown
from tabverdict.table.parsing.dates import assemble_time, read_time
from tabverdict.table.parsing.numerals import NOT_FINITE, read_number, without_unit
from tabverdict.table.parsing.spelling import spell, tidy, token
from tabverdict.table.schema import Column, ReadOptions, Target

Reader = Callable[[Any], Any]

# These cannot be numbers or times. In a category they may be real, like Namibia's NA.
BLANKS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?", "-", "."}
)
TRUTHS = {"true": 1.0, "false": 0.0}
_ANSWERS = TRUTHS | {"1": 1.0, "0": 0.0, "yes": 1.0, "no": 0.0}
_ANSWERS |= {"y": 1.0, "n": 0.0, "t": 1.0, "f": 0.0}
_EXACT_INTEGERS = 2**53


def cell_reader(
    name: str, column: Column, options: ReadOptions
) -> Callable[[object], float | str | Array]:
    """A function from one raw cell to its typed value, which raises InputError.

    For a time with `parts`, the cell is the sequence of the parts' cells.
    """
    read = value_reader(column, options)

    def read_named(cell: object) -> float | str | Array:
        try:
            return read(cell)
        except Unreadable as problem:
            raise InputError(f"column {name!r} holds {shown(spell(cell))}: {problem}") from None

    return read_named


def value_reader(column: Column, options: ReadOptions) -> Reader:
    """Like `cell_reader`, but it raises Unreadable."""
    return _READERS[column.type](column, options)


def label_reader(target: Target, column: Column) -> Reader:
    """From a cell to its label's index in `Task.classes`, or NaN."""
    category = _category_reader(column, ReadOptions())
    fold: Callable[[str], str] = str if column.keep_case else str.casefold
    classes = target.as_task().classes
    index = {fold(category(label)): float(i) for i, label in enumerate(classes)} | {"": math.nan}
    listed = ", ".join(map(shown, classes[:5])) + (", ..." if len(classes) > 5 else "")

    def read(cell: object) -> float:
        found = index.get(fold(category(cell)))
        if found is None:
            raise Unreadable(f"not one of target.labels ({listed})")
        return found

    return read


def missing_numbers(column: Column) -> frozenset[float]:
    numbers = set()
    for sentinel in column.missing:
        with suppress(ValueError):
            numbers.add(float(sentinel))
    return frozenset(numbers)


def _blanks(column: Column) -> frozenset[str]:
    return BLANKS | {token(sentinel).lower() for sentinel in column.missing}


def _zone(column: Column) -> tzinfo:
    return ZoneInfo(column.zone) if column.zone else UTC


def _number_reader(column: Column, options: ReadOptions) -> Reader:
    blanks, sentinels = _blanks(column), missing_numbers(column)

    def read(cell: Any) -> float:
        if type(cell) is float:
            number = cell
        elif (type(cell) is int and abs(cell) < _EXACT_INTEGERS) or isinstance(cell, np.floating):
            number = float(cell)
        else:
            # Not `token`, which would take the thousands off 1.000.
            text = tidy(spell(cell)).strip("'")
            if (lowered := text.lower()) in blanks:
                return math.nan
            if lowered in TRUTHS:
                return TRUTHS[lowered]
            decimal = options.decimal if isinstance(cell, str) else "."
            number = read_number(without_unit(text, column.unit), decimal)
        if number in sentinels:
            return math.nan
        if math.isinf(number):
            raise Unreadable(NOT_FINITE)
        return number

    return read


def _boolean_reader(column: Column, options: ReadOptions) -> Reader:
    meanings = _ANSWERS | dict.fromkeys(_blanks(column), math.nan)

    def read(cell: object) -> float:
        meaning = meanings.get(token(cell).lower())
        if meaning is None:
            raise Unreadable("not true or false")
        return meaning

    return read


def _category_reader(column: Column, options: ReadOptions) -> Reader:
    missing, digits = frozenset(map(token, column.missing)), column.digits

    def read(cell: object) -> str:
        text = token(cell)
        if text in missing:
            return ""
        return text.zfill(digits) if digits and text.isdigit() else text

    return read


def _text_reader(column: Column, options: ReadOptions) -> Reader:
    missing = frozenset(map(token, column.missing))

    def read(cell: object) -> str:
        text = tidy(spell(cell))
        return "" if text in missing else text

    return read


def _time_reader(column: Column, options: ReadOptions) -> Reader:
    blanks, zone = _blanks(column), _zone(column)

    def read(cell: object) -> float:
        text = token(cell)
        return math.nan if text.lower() in blanks else read_time(text, options.date_order, zone)

    def assemble(cells: Any) -> float:
        parts = [token(cell).lower() for cell in cells]
        return assemble_time(parts, zone) if blanks.isdisjoint(parts) else math.nan

    return assemble if column.parts else read


def _vector_reader(column: Column, options: ReadOptions) -> Reader:
    blanks, size = _blanks(column), column.size or 1
    problem = f"not a list of {size} finite numbers"

    def read(cell: object) -> Array:
        if not isinstance(cell, list | tuple | np.ndarray):
            text = token(cell)
            cell = [] if text.lower() in blanks else vector_elements(text)
        try:
            with np.errstate(over="ignore"):
                vector = np.asarray(cell, np.float64).astype(np.float32)
        except (ValueError, TypeError, OverflowError):
            raise Unreadable(problem) from None
        if vector.shape == (0,):
            return np.full(size, np.nan, np.float32)
        if vector.shape != (size,) or np.isinf(vector).any():
            raise Unreadable(problem)
        return vector

    return read


def vector_elements(text: str) -> list[str]:
    """The elements of `[1, 2]` as JSON writes it, or of `[1 2]` as numpy prints it."""
    return text.strip("[]{}()").replace(",", " ").replace("null", "nan").split()


_READERS: dict[str, Callable[[Column, ReadOptions], Reader]] = {
    "number": _number_reader,
    "boolean": _boolean_reader,
    "category": _category_reader,
    "text": _text_reader,
    "time": _time_reader,
    "vector": _vector_reader,
}
