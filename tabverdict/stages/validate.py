"""Read the table and hold it to data/schema.yaml."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tabverdict import workspace
from tabverdict.files import write_json
from tabverdict.parquet import write_table
from tabverdict.table.memory import machine_memory
from tabverdict.table.raw import leave_pandas_unloaded
from tabverdict.table.schema import read_schema
from tabverdict.table.validation import validate

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params) -> None:
    leave_pandas_unloaded()
    valid = validate(read_schema(workspace.SCHEMA), workspace.SCHEMA.parent, machine_memory())
    write_table(workspace.VALID_TABLE, valid.table)
    if valid.test is not None:
        write_table(workspace.VALID_TEST, valid.test)
    counts = valid.counts
    write_json(workspace.ROW_COUNTS, counts.model_dump())
    print(
        f"Read {counts.read:,} rows: {counts.used:,} used, {counts.unlabelled:,} without a label."
        + (f" Skipped {counts.skipped:,} lines without data." if counts.skipped else "")
    )
