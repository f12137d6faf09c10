"""Carry over the test rows and releases. `tabverdict upgrade` runs this, and DVC never."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from tabverdict.errors import InputError
from tabverdict.io.parquet import read_table
from tabverdict.io.workspace import Workspace
from tabverdict.project.outputs import fetch_output, is_locked, lock_output
from tabverdict.release.ledger import RESULT_FILE, Ledger
from tabverdict.release.scoring import Result
from tabverdict.release.storage import track_releases
from tabverdict.split.record import SplitRecord
from tabverdict.split.rule import Fold
from tabverdict.split.sealing import Draw
from tabverdict.split.settings import SplitSettings
from tabverdict.split.splitting import draw_of, format_1_rows
from tabverdict.table.schema import read_schema
from tabverdict.table.validation import machine_memory, validate


def record_sides(workspace: Workspace, settings: SplitSettings) -> list[str]:
    """Format 1 kept no record of the sides, and drew them in another way."""
    schema = read_schema(workspace.schema)
    if schema.files.test:
        return []
    draw = draw_of(schema, settings)
    if not (found := _last_split(workspace, draw) or _drawn_again(workspace, draw)):
        return []
    table, rows = found
    present = {name: x for name, x in schema.columns.items() if name in table.column_names}
    draw = Draw(schema.model_copy(update={"columns": present}), settings, draw.time, draw.entity)
    draw.record(table.column, rows, len(table)).save(workspace.work.sides / draw.file_name)
    return [f"{workspace.work.sides}: recorded the {len(rows.validation):,} test rows, which stay"]


def hand_to_dvc(workspace: Workspace) -> list[str]:
    # Experiments check out what dvc.lock lists, and would run without the record.
    if workspace.work.sides.exists():
        lock_output(workspace, "split", workspace.work.sides)
    return track_releases(workspace)


def _last_split(workspace: Workspace, draw: Draw) -> tuple[pa.Table, Fold] | None:
    work, parts = workspace.work, []
    with TemporaryDirectory() as scratch:
        for path in (work.development, work.test, work.split_record):
            copy = Path(scratch, path.name)
            if not path.exists() and not fetch_output(workspace, path, copy):
                return None
            parts.append(path if path.exists() else copy)
        record = SplitRecord.load(parts[2])
        if record.own_test_table or (record.time, record.entity) != (draw.time, draw.entity):
            return None
        development, test = map(read_table, parts[:2])
    table = pa.concat_tables([development, test])
    return table, Fold(*np.split(np.arange(len(table)), [len(development)]))


def _drawn_again(workspace: Workspace, draw: Draw) -> tuple[pa.Table, Fold] | None:
    """On the rows that the last release had, if more have been appended since."""
    path = workspace.data / draw.schema.files.table
    if not path.exists():
        if is_locked(workspace, workspace.work.test):
            raise InputError(f"Keeping the test rows needs {path}. Run `dvc pull` first.")
        return None
    table = validate(draw.schema, workspace.data, machine_memory()).table
    for opening in Ledger.read(workspace).openings[-1:]:
        if (result := workspace.releases / str(opening.release) / RESULT_FILE).exists():
            split = Result.load(result).split
            if split.seed == draw.settings.seed:
                table = table.slice(0, split.counts.read - split.counts.unlabelled)
    rows = format_1_rows(table.column, draw)
    return (table, rows) if len(rows.validation) else None
