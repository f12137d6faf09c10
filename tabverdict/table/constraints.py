"""Hold a typed table to the constraints that its schema declares, with pandera."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import pandera.pandas as pandera
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Ints
from tabverdict.table.faults import EXAMPLES_SHOWN, Fault, shown
from tabverdict.table.parsing.cells import value_reader
from tabverdict.table.parsing.spelling import spell
from tabverdict.table.schema import Column, ReadOptions


def violations(typed: pa.Table, rows: Ints, columns: Mapping[str, Column]) -> list[Fault]:
    """One column at a time, since pandera copies every cell that fails."""
    faults = []
    for name, column in columns.items():
        values = _series(typed[name], column)
        try:
            _series_schema(column).validate(values, lazy=True, inplace=True)
        except pandera.errors.SchemaErrors as errors:
            for error in errors.schema_errors:
                check = error.check if isinstance(error.check, str) else error.check.error
                failed = np.sort(error.failure_cases["index"].to_numpy(np.int64))
                examples = tuple(
                    (int(rows[i]), "" if pd.isna(values[i]) else shown(spell(values[i])))
                    for i in failed[:EXAMPLES_SHOWN]
                )
                problem = "empty, but it is required" if check == "not_nullable" else check
                faults.append(Fault(name, problem, len(failed), examples))
    return faults


def _series(cells: pa.ChunkedArray, column: Column) -> pd.Series:
    if column.type == "vector":
        cells = pc.list_element(cells, 0)
    elif column.type in ("category", "text"):
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    return cells.to_pandas()


def _series_schema(column: Column) -> pandera.SeriesSchema:
    checks = []
    if column.min is not None:
        checks.append(pandera.Check.ge(column.min, error=f"below its min, {spell(column.min)}"))
    if column.max is not None:
        checks.append(pandera.Check.le(column.max, error=f"above its max, {spell(column.max)}"))
    if column.allowed is not None:
        read = value_reader(column, ReadOptions())
        fold: Callable[[pd.Series], pd.Series] = (
            (lambda values: values) if column.keep_case else (lambda values: values.str.lower())
        )
        allowed = fold(pd.Series([read(value) for value in column.allowed], dtype="str"))
        checks.append(
            pandera.Check(lambda values: fold(values).isin(allowed), error="not an allowed value")
        )
    if column.unique:
        checks.append(
            pandera.Check(lambda values: ~values.duplicated(), error="repeats, but it is unique")
        )
    return pandera.SeriesSchema(checks=checks, nullable=not column.required)
