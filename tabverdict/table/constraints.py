"""Check a typed table with one pandera schema: types, labels, weights and declared constraints."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd
import pandera.pandas as pandera
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Ints
from tabverdict.table.cell_errors import EXAMPLES_SHOWN, CellError, shown
from tabverdict.table.parsing.spelling import spell
from tabverdict.table.schema import Column, ReadOptions, Target

# Without a limit, pandera keeps a copy of every cell that fails.
_check = partial(pandera.Check, n_failure_cases=EXAMPLES_SHOWN)


def violations(
    typed: pa.Table,
    rows: Ints,
    columns: Mapping[str, Column],
    target: Target,
    unreadable: Collection[str],
) -> list[CellError]:
    """`unreadable` columns have cells that are missing now, and are reported already."""
    rules, cells = {}, {}
    for name, column in columns.items():
        if name == target.column and target.labels:  # The typed table holds the label's index.
            column = Column(type="number", required=True, min=0, max=len(target.labels) - 1)
        elif column.role == "weight":
            column = column.model_copy(update={"required": True, "min": max(column.min or 0, 0)})
        handler, values = column.handler, typed[name]
        checks = list(_checks(column, column.required and name not in unreadable))
        if checks and pc.any(missing := handler.is_missing(values)).as_py():
            values = pc.if_else(missing, None, values)  # Checks skip nulls. This alone is a copy.
        rules[name] = pandera.Column(pd.ArrowDtype(handler.arrow_type), checks, nullable=True)
        cells[name] = pd.arrays.ArrowExtensionArray(values)  # It shares Arrow's memory.
    frame = pd.DataFrame(cells, copy=False)
    try:
        pandera.DataFrameSchema(rules).validate(frame, lazy=True, inplace=True)
    except pandera.errors.SchemaErrors as failure:
        return [_summarised(error, frame, rows) for error in failure.schema_errors]
    return []


def _checks(column: Column, required: bool) -> Iterator[pandera.Check]:
    if required:
        yield _check(pd.Series.notna, ignore_na=False, error="empty, but it is required")
    if (low := column.min) is not None:
        yield _check(lambda values: values >= low, error=f"below its min, {spell(low)}")
    if (high := column.max) is not None:
        yield _check(lambda values: values <= high, error=f"above its max, {spell(high)}")
    if column.allowed is not None:

        def fold(values: pd.Series) -> pd.Series:
            return values if column.keep_case else values.str.lower()

        read = column.handler.reader(ReadOptions())
        allowed = fold(pd.Series([read(value) for value in column.allowed], dtype="str"))
        yield _check(lambda values: fold(values).isin(allowed), error="not an allowed value")
    if column.unique:
        yield _check(lambda values: ~values.duplicated(), error="repeats, but it is unique")


def _summarised(error: pandera.errors.SchemaError, frame: pd.DataFrame, rows: Ints) -> CellError:
    name, passed = error.schema.name, error.check_output
    if not isinstance(passed, pd.Series):  # A wrong dtype is the reader's bug, not the user's.
        raise error
    failed = passed.index[~passed.to_numpy(np.bool_)]
    texts = {i: spell(frame[name][i]) for i in failed[:EXAMPLES_SHOWN]}
    examples = tuple((int(rows[i]), text and shown(text)) for i, text in texts.items())
    return CellError(name, error.check.error, len(failed), examples)
