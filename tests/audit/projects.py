"""Lay out what `validate` would leave, and run the split and audit stages on it."""

import contextlib
import json

import numpy as np
import pyarrow as pa

from tabverdict.audit.findings import Audit
from tabverdict.errors import InputError
from tabverdict.io.files import write_json
from tabverdict.io.parquet import write_table
from tabverdict.project.params import default_params
from tests.projects import workspace
from tests.stages import run_script

DAY = 86_400.0
START = 19_000 * DAY


def typed(columns):
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    return pa.table(
        {
            name: values.tolist() if values.dtype.kind in "UO" else values.astype(np.float64)
            for name, values in arrays.items()
        }
    )


def schema_of(table, task="binary", declared=None, own_test=False, **keys):
    """`y` is the target. `declared` adds to, or replaces, what is inferred for a column."""
    columns = {
        field.name: {"type": "category" if field.type == pa.string() else "number"}
        for field in table.schema
    }
    columns["y"]["role"] = "target"
    for name, settings in (declared or {}).items():
        columns[name] |= settings
    target = {"column": "y", "task": task}
    if task != "regression":
        target["labels"] = list(range(max(2, int(table["y"].to_numpy().max()) + 1)))
        target["positive"] = 1 if task == "binary" else None
    files = {"table": "table.csv", "test": "test.csv" if own_test else None}
    return {"files": files, "target": target, "columns": columns, **keys}


def run_split(columns, test=None, settings=None, **schema):
    """Works in the current folder."""
    table = typed(columns)
    write_table(workspace.work.valid_table, table)
    if test is not None:
        write_table(workspace.work.valid_test, typed(test))
    write_json(workspace.work.row_counts, {"read": len(table) + (len(test["y"]) if test else 0)})
    write_json(workspace.schema, schema_of(table, own_test=test is not None, **schema))
    run_script("split", default_params(settings))


def run_audit(columns, **options):
    run_split(columns, **options)
    workspace.audit.unlink(missing_ok=True)
    workspace.work.cleared_columns.unlink(missing_ok=True)
    with contextlib.suppress(InputError):
        run_script("audit", default_params())
    return Audit.load(workspace.audit)


def cleared():
    return json.loads(workspace.work.cleared_columns.read_bytes())


def verdicts(result, column):
    """The severity of each finding about a column, by code."""
    return {each.code: each.severity for each in result.findings if column in each.columns}


def honest(rng, task="binary", rows=3000):
    """A table of moderate signal and no leak."""
    x, z = rng.normal(size=(2, rows))
    colour = rng.choice(["red", "green", "blue"], rows)
    signal = x + 0.5 * z + 0.5 * (colour == "red") + 1.5 * rng.normal(size=rows)
    y = {
        "binary": signal > 1.2,
        "multiclass": np.digitize(signal, [-0.5, 1.5]),
        "regression": 50 + 10 * signal,
    }[task]
    return {"x": x, "z": z, "colour": colour, "y": y.astype(float)}
