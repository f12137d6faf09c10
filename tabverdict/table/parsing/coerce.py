"""Turn a raw table into a typed one. The pipeline and serving both come through here."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Floats, Ints
from tabverdict.errors import InputError
from tabverdict.table.cell_errors import (
    EXAMPLES_SHOWN,
    CellError,
    Unreadable,
    setting_remedy,
    shown,
    summary,
)
from tabverdict.table.column_types import Category, Reader
from tabverdict.table.names import locate, raw_names
from tabverdict.table.parsing.spelling import spell
from tabverdict.table.raw import cells_array, distinct_cells, plain_array, text_array
from tabverdict.table.schema import ColumnSpec, ReadOptions, Target

MAX_TARGET = 1e30
"""In size. Models train in float32, which ends at 3e38."""
_BETWEEN_PARTS = "|"


def coerce_table(
    raw: pa.Table,
    columns: Mapping[str, ColumnSpec],
    options: ReadOptions,
    source: str,
    target: Target | None = None,
) -> pa.Table:
    """The typed table, or an InputError that names each column with an unreadable cell."""
    typed, errors = read_cells(raw, np.arange(1, len(raw) + 1), columns, options, target)
    if errors:
        remedy = setting_remedy(errors, "pass {} to tabverdict.load", "read={{{!r}: {!r}}}")
        raise InputError(summary(source, errors, remedy))
    return typed


def frame_table(
    frame: pd.DataFrame, columns: Mapping[str, ColumnSpec], source: str = "The frame"
) -> pa.Table:
    """The columns of a pandas frame that `columns` need, as a raw table."""
    positions = locate(raw_names(columns), list(frame.columns), source)
    series = [values for _, values in frame.items()]
    return pa.table({name: _series_array(series[i]) for name, i in positions.items()})


def read_cells(
    raw: pa.Table,
    rows: Ints,
    columns: Mapping[str, ColumnSpec],
    options: ReadOptions,
    target: Target | None = None,
) -> tuple[pa.Table, list[CellError]]:
    """The typed table, in which unreadable cells are missing, and an account of those cells."""
    typed, errors = {}, []
    for name, column in columns.items():
        handler = column.handler
        if target and name == target.column and target.labels:
            handler = ColumnSpec(type="number").handler
            cells, read, parsed = plain_array(raw[name]), _label_reader(target, column), None
        elif column.parts:
            parts = [text_array(raw[part]).fill_null("") for part in column.parts]
            cells = pc.binary_join_element_wise(*parts, _BETWEEN_PARTS)
            read, parsed = partial(_read_parts, handler.reader(options)), None
        else:
            cells = plain_array(raw[name], options.decimal if column.type == "number" else None)
            read = handler.reader(options)
            parsed = handler.read_in_bulk(cells, options)

        if parsed is None:
            distinct, positions, found = _read_each(name, cells, rows, read, handler.blank)
            typed[name] = handler.to_arrow(distinct).take(positions)
            errors += found
            continue
        values, pending = parsed
        if pending.any():
            rest = cells.filter(pending)
            distinct, positions, found = _read_each(name, rest, rows[pending], read, handler.blank)
            values = values.copy()
            values[pending] = np.array(distinct)[positions]
            errors += found
        typed[name] = handler.to_arrow(values)
    if target and target.column in typed:
        errors += _too_large(target.column, typed[target.column].to_numpy(), rows)
    return pa.table(typed), errors


def _too_large(name: str, values: Floats, rows: Ints) -> list[CellError]:
    hits = np.flatnonzero(np.abs(values) > MAX_TARGET)
    examples = tuple((int(rows[hit]), shown(values[hit])) for hit in hits[:EXAMPLES_SHOWN])
    problem = f"past {MAX_TARGET:g}, the limit for a target; fix or empty it, or use a larger unit"
    return [CellError(name, problem, len(hits), examples)] if len(hits) else []


def _read_parts(assemble: Reader, cell: str) -> Any:
    return assemble(cell.split(_BETWEEN_PARTS))


def _label_reader(target: Target, column: ColumnSpec) -> Reader:
    """From a cell to its label's index in `Task.classes`, or NaN."""
    category = Category(column).reader(ReadOptions())
    fold: Callable[[str], str] = str if column.keep_case else str.casefold
    classes = target.as_task().classes
    index = {fold(category(label)): float(i) for i, label in enumerate(classes)} | {"": np.nan}
    listed = ", ".join(map(shown, classes[:5])) + (", ..." if len(classes) > 5 else "")

    def read(cell: object) -> float:
        found = index.get(fold(category(cell)))
        if found is None:
            raise Unreadable(f"not one of target.labels ({listed})")
        return found

    return read


def _read_each(
    name: str, cells: pa.Array, rows: Ints, read: Reader, blank: object
) -> tuple[list[Any], Ints, list[CellError]]:
    """Read each different value once: the results, each cell's position among them, and errors."""
    distinct, positions = distinct_cells(cells)
    values, problems = [], defaultdict(list)
    for position, cell in enumerate(distinct):
        try:
            values.append(read(cell))
        except Unreadable as problem:
            values.append(blank)
            problems[str(problem)].append(position)
    errors = []
    for message, unreadable in problems.items():
        hits = np.flatnonzero(np.isin(positions, unreadable))
        examples = tuple(
            (int(rows[hit]), shown(spell(distinct[positions[hit]])))
            for hit in hits[:EXAMPLES_SHOWN]
        )
        errors.append(CellError(name, message, len(hits), examples))
    return values, positions, errors


def _series_array(series: pd.Series) -> pa.Array:
    # Arrow would guess one type for Python objects, and turn the others into it.
    mixed = series.dtype == object and not set(map(type, series)) <= {np.ndarray, list, type(None)}
    if not mixed:
        with suppress(pa.ArrowException, OverflowError):
            cells = pa.array(series, from_pandas=True)
            if not isinstance(cells.type, pa.BaseExtensionType):
                return cells
    return cells_array(series.tolist())
