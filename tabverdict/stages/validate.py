"""Read the table and hold it to data/schema.yaml."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from tabverdict.errors import InputError
from tabverdict.io import workspace
from tabverdict.io.files import write_json
from tabverdict.io.parquet import write_table
from tabverdict.table.schema import read_schema
from tabverdict.table.validation import machine_memory, validate

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params) -> None:
    schema = read_schema(workspace.SCHEMA)
    for name in filter(None, (schema.files.table, schema.files.test)):
        _require_tracked(name)
    valid = validate(schema, workspace.SCHEMA.parent, machine_memory())
    write_table(workspace.VALID_TABLE, valid.table)
    if valid.test is not None:
        write_table(workspace.VALID_TEST, valid.test)
    counts = valid.counts
    write_json(workspace.ROW_COUNTS, counts.model_dump())
    print(
        f"Read {counts.read:,} rows: {counts.used:,} used, {counts.unlabelled:,} without a label."
        + (f" Skipped {counts.skipped:,} lines without data." if counts.skipped else "")
    )
    if valid.unlisted:
        names = ", ".join(map(repr, valid.unlisted))
        print(f"Unused, as {workspace.SCHEMA} does not list them: {names}.")


def _require_tracked(name: str) -> None:
    """Where DVC holds the tables, git ignores them, so one without a pointer is kept by neither."""
    folder = workspace.SCHEMA.parent
    path = folder / name
    if not any(folder.glob("*.dvc")) or path.as_posix() in workspace.PIPELINE.read_text("utf-8"):
        return
    pointed_at = any(Path(f"{place}.dvc").is_file() for place in (path, *path.parents))
    if pointed_at and not path.exists():
        raise InputError(f"{path} does not exist. Fetch it with `dvc pull` or `dvc checkout`.")
    if path.exists() and not pointed_at:
        raise InputError(
            f"Neither git nor DVC tracks {path}, so nobody could repeat this run. "
            f"Run `dvc add {shlex.quote(str(path))}` first."
        )
