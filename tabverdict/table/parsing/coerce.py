"""Turn a raw table into a typed one. The pipeline and serving both come through here."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Ints
from tabverdict.errors import InputError
from tabverdict.table.faults import EXAMPLES_SHOWN, Fault, Unreadable, shown, summary
from tabverdict.table.names import locate, raw_names
from tabverdict.table.parsing.bulk import plain_ids, read_in_bulk
from tabverdict.table.parsing.cells import Reader, label_reader, value_reader
from tabverdict.table.parsing.spelling import spell
from tabverdict.table.raw import cells_array, distinct_cells, plain_array, text_array
from tabverdict.table.schema import Column, ReadOptions, Target

_BETWEEN_PARTS = "|"


def coerce_table(
    raw: pa.Table, columns: Mapping[str, Column], options: ReadOptions, source: str
) -> pa.Table:
    """The typed table, or an InputError that names each column with an unreadable cell."""
    positions = locate(raw_names(columns), raw.column_names, source)
    raw = raw.select(list(positions.values())).rename_columns(list(positions))
    typed, faults = read_cells(raw, np.arange(1, len(raw) + 1), columns, options)
    if faults:
        raise InputError(summary(source, faults))
    return typed


def frame_table(frame: Any, columns: Mapping[str, Column]) -> pa.Table:
    """The columns of a pandas frame that `columns` need, as a raw table."""
    positions = locate(raw_names(columns), list(frame.columns), "The frame")
    series = [values for _, values in frame.items()]
    return pa.table({name: _series_array(series[i]) for name, i in positions.items()})


def read_cells(
    raw: pa.Table,
    rows: Ints,
    columns: Mapping[str, Column],
    options: ReadOptions,
    target: Target | None = None,
) -> tuple[pa.Table, list[Fault]]:
    """The typed table, in which unreadable cells are missing, and an account of those cells."""
    typed, faults = {}, []
    for name, column in columns.items():
        if target and name == target.column and target.task != "regression":
            labels = label_reader(target, column)
            values, found = _read_each(name, plain_array(raw[name]), rows, labels, np.nan)
            typed[name] = pa.array(values[0], pa.float64()).take(values[1])
        else:
            typed[name], found = _read_column(name, raw, rows, column, options)
        faults += found
    return pa.table(typed), faults


def _read_column(
    name: str, raw: pa.Table, rows: Ints, column: Column, options: ReadOptions
) -> tuple[pa.Array, list[Fault]]:
    if column.parts:
        parts = [text_array(raw[part]).fill_null("") for part in column.parts]
        joined = pc.binary_join_element_wise(*parts, _BETWEEN_PARTS)
        assemble = value_reader(column, options)
        (times, positions), faults = _read_each(
            name, joined, rows, lambda cell: assemble(cell.split(_BETWEEN_PARTS)), np.nan
        )
        return pa.array(times, pa.float64()).take(positions), faults

    cells = plain_array(raw[name])
    if (ids := plain_ids(cells, column)) is not None:
        return ids, []
    if column.type in ("category", "text"):
        read = value_reader(column, options)
        (texts, positions), faults = _read_each(name, cells, rows, read, "")
        return pa.array(texts, pa.string()).take(positions), faults

    values, pending = read_in_bulk(cells, column, options)
    faults = []
    if pending.any():
        values = values.copy()
        read, blank = value_reader(column, options), np.full(values.shape[1:], np.nan)
        (rest, positions), faults = _read_each(
            name, cells.filter(pending), rows[pending], read, blank
        )
        values[pending] = np.array(rest)[positions]
    if column.type == "vector":
        return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1]), faults
    return pa.array(values), faults


def _read_each(
    name: str, cells: pa.Array, rows: Ints, read: Reader, blank: object
) -> tuple[tuple[Sequence[Any], Ints], list[Fault]]:
    """Read each different value once: the results, each cell's position among them, and faults."""
    distinct, positions = distinct_cells(cells)
    values, problems = [], defaultdict(list)
    for position, cell in enumerate(distinct):
        try:
            values.append(read(cell))
        except Unreadable as problem:
            values.append(blank)
            problems[str(problem)].append(position)
    faults = []
    for message, unreadable in problems.items():
        hits = np.flatnonzero(np.isin(positions, unreadable))
        examples = tuple(
            (int(rows[hit]), shown(spell(distinct[positions[hit]])))
            for hit in hits[:EXAMPLES_SHOWN]
        )
        faults.append(Fault(name, message, len(hits), examples))
    return (values, positions), faults


def _series_array(series: Any) -> pa.Array:
    # Arrow would guess one type for Python objects, and turn the others into it.
    mixed = series.dtype == object and not set(map(type, series)) <= {np.ndarray, list, type(None)}
    if not mixed:
        with suppress(pa.ArrowException, OverflowError):
            cells = pa.array(series, from_pandas=True)
            if not isinstance(cells.type, pa.BaseExtensionType):
                return cells
    return cells_array(series.tolist())
