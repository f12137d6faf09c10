"""Read the table and hold it to data/schema.yaml."""

import shlex
from pathlib import Path

from tabverdict.errors import InputError
from tabverdict.io.files import write_json
from tabverdict.io.parquet import write_table
from tabverdict.io.workspace import Workspace
from tabverdict.project.params import Params
from tabverdict.table.schema import read_schema
from tabverdict.table.validation import machine_memory, validate


def run(workspace: Workspace, params: Params) -> None:
    work = workspace.work
    schema = read_schema(workspace.schema)
    for name in filter(None, (schema.files.table, schema.files.test)):
        _require_tracked(workspace, name)
    valid = validate(schema, workspace.data, machine_memory())
    write_table(work.valid_table, valid.table)
    if valid.test is not None:
        write_table(work.valid_test, valid.test)
    counts = valid.counts
    write_json(work.row_counts, counts.model_dump())
    print(
        f"Read {counts.read:,} rows: {counts.used:,} used, {counts.unlabelled:,} without a label."
        + (f" Skipped {counts.skipped:,} lines without data." if counts.skipped else "")
    )
    if valid.unlisted:
        names = ", ".join(map(repr, valid.unlisted))
        print(f"Unused, as {workspace.schema} does not list them: {names}.")


def _require_tracked(workspace: Workspace, name: str) -> None:
    """Where DVC holds the tables, git ignores them, so one without a pointer is kept by neither."""
    folder = workspace.data
    path = folder / name
    if not any(folder.glob("*.dvc")) or path.as_posix() in workspace.pipeline.read_text("utf-8"):
        return
    pointed_at = any(Path(f"{place}.dvc").is_file() for place in (path, *path.parents))
    if pointed_at and not path.exists():
        raise InputError(f"{path} does not exist. Fetch it with `dvc pull` or `dvc checkout`.")
    if path.exists() and not pointed_at:
        raise InputError(
            f"Neither git nor DVC tracks {path}, so nobody could repeat this run. "
            f"Run `dvc add {shlex.quote(str(path))}` first."
        )
