"""Read a whole table, hold it to its schema, and account for every row."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.errors import InputError
from tabverdict.io.documents import Document
from tabverdict.table.cell_errors import shown, summary
from tabverdict.table.column_types import MAX_TEXT_LENGTH
from tabverdict.table.constraints import violations
from tabverdict.table.load import open_typed
from tabverdict.table.names import folded
from tabverdict.table.raw import MAX_TEXT_BYTES, level_counts
from tabverdict.table.schema import Column, Schema

_REMEDY = (
    "Fix the cells, or change the column in data/schema.yaml: its `type`, its constraints, or "
    "the values that it lists as `missing`."
)
PEAK_BYTES_PER_CELL = 40
"""What the hungriest stage needs for each cell of a feature."""
_STORED_BYTES_PER_CELL = 8
_GIB = 2**30


class RowCounts(Document):
    read: int
    """`unlabelled` plus `used`."""
    unlabelled: int
    used: int
    skipped: int
    """Lines that are not rows of data: empty ones, repeated headers and totals."""


@dataclass(frozen=True)
class Validated:
    """Typed tables of the rows that have a label."""

    table: pa.Table
    test: pa.Table | None
    counts: RowCounts
    unlisted: list[str]
    """Columns of the file that the schema does not name."""


def validate(schema: Schema, folder: Path, memory: int) -> Validated:
    """`folder` holds the schema's files, and `memory` is how many bytes the machine has."""
    if not (features := schema.features):
        raise InputError("data/schema.yaml leaves no feature: give a column the role feature.")
    path = folder / schema.files.table
    table, read, skipped, header = _read_valid(path, schema, memory, is_test=False)
    _require_learnable(path, table, schema)
    test = None
    if schema.files.test is not None:
        test, more, blank, _ = _read_valid(folder / schema.files.test, schema, memory, is_test=True)
        read, skipped = read + more, skipped + blank
    for name, column in schema.columns.items():
        compared = name in features or name == schema.entity or column.segment
        if column.type == "category" and compared and not column.keep_case:
            table, test = _unify_case(name, table, test)
    used = len(table) + (0 if test is None else len(test))
    counts = RowCounts(read=read, unlabelled=read - used, used=used, skipped=skipped)
    listed = set(map(folded, schema.columns))
    unlisted = [x for x in header if folded(x) not in listed and not x.startswith("Unnamed: ")]
    return Validated(table, test, counts, unlisted)


def _read_valid(
    path: Path, schema: Schema, memory: int, is_test: bool
) -> tuple[pa.Table, int, int, Sequence[str]]:
    """The labelled rows, how many rows were read, how many lines were skipped, and the header."""
    source, columns, batches = open_typed(path, schema, is_test)
    require_room(path, source.expected_rows or 0, schema, memory)
    tables, numbers, errors = [], [], []
    read = skipped = 0
    text_bytes: Counter[str] = Counter()
    for batch in batches:
        read, skipped = read + len(batch.typed), skipped + batch.raw.skipped
        require_room(path, read, schema, memory)
        text_bytes.update(
            {
                x.name: batch.typed[x.name].nbytes
                for x in batch.typed.schema
                if x.type == pa.string()
            }
        )
        _require_short_texts(path, text_bytes, read)
        labelled = ~np.isnan(batch.typed[schema.target.column].to_numpy())
        tables.append(batch.typed if labelled.all() else batch.typed.filter(labelled))
        numbers.append(batch.raw.rows[labelled])
        errors += batch.errors
    if not read:
        raise InputError(f"{path} has a header but no rows.")
    table = pa.concat_tables(tables)
    unreadable = {error.column for error in errors}
    errors += violations(table, np.concatenate(numbers), columns, schema.target, unreadable)
    if errors:
        remedy = _REMEDY
        if schema.target.labels and any(x.column == schema.target.column for x in errors):
            remedy += " A new class goes in `target.labels`."
        raise InputError(summary(path, errors, remedy))
    if not len(table):
        raise InputError(f"{path} has no value in its target column, {schema.target.column!r}.")
    if (weight := schema.column_with("weight")) and not pc.max(table[weight]).as_py():
        raise InputError(f"{path}: every weight in {weight!r} is zero, so no row would count.")
    complete = {
        name: table[name] if name in columns else _blank_column(column, len(table))
        for name, column in schema.columns.items()
    }
    return pa.table(complete), read, skipped, source.names


def _require_short_texts(path: Path, text_bytes: Counter[str], rows: int) -> None:
    for name, size in text_bytes.most_common(1):
        if size > MAX_TEXT_BYTES:
            raise InputError(
                f"{path}: the first {rows:,} rows of the column {name!r} pass the limit of "
                f"{MAX_TEXT_BYTES:,} bytes of text. Cut its cells to the {MAX_TEXT_LENGTH:,} "
                "characters that a model reads, use fewer rows, or remove it from data/schema.yaml."
            )


def _require_learnable(path: Path, table: pa.Table, schema: Schema) -> None:
    name, task = schema.target.column, schema.task
    target = table[name].to_numpy()
    if weight := schema.column_with("weight"):
        target = target[table[weight].to_numpy() > 0]
    among = f" among rows whose {weight!r} is above zero" if weight else ""
    if target.min() == target.max():
        value = task.classes[int(target[0])] if task.classes else f"{target[0]:g}"
        raise InputError(
            f"{path}: the target {name!r} has only the value {shown(value)}{among}, so there is "
            "nothing to predict."
        )
    if task.classes:
        counts = np.bincount(target.astype(np.intp), minlength=len(task.classes))
        if not counts.all():
            raise InputError(
                f"{path}: no row has the label {shown(task.classes[counts.argmin()])}{among}. "
                "Remove it from target.labels in data/schema.yaml."
            )


def _blank_column(column: Column, rows: int) -> pa.Array:
    return pa.repeat(column.handler.to_arrow([column.handler.blank])[0], rows)


def _unify_case(
    name: str, table: pa.Table, test: pa.Table | None
) -> tuple[pa.Table, pa.Table | None]:
    """Give each category the spelling that it most often has in `table`."""
    tables = [table] if test is None else [table, test]
    spellings = pc.unique(pa.chunked_array([c for t in tables for c in t[name].chunks]))
    lowered = pc.utf8_lower(spellings)
    if lowered.equals(spellings) or len(pc.unique(lowered)) == len(spellings):
        return table, test
    counts = Counter(level_counts(table, name))
    usual: dict[str, str] = {}
    for spelling in [*dict(counts.most_common()), *spellings.to_pylist()]:
        usual.setdefault(spelling.lower(), spelling)
    unified = pa.array([usual[spelling.lower()] for spelling in spellings.to_pylist()])

    def respelled(cells: pa.Table) -> pa.Table:
        column = unified.take(pc.index_in(cells[name], spellings))
        return cells.set_column(cells.column_names.index(name), name, column)

    return respelled(table), None if test is None else respelled(test)


def machine_memory(root: Path = Path("/")) -> int:
    """The least of the machine's memory and the limits of this process's cgroup and its parents."""
    groups = [Path()]
    with suppress(OSError):  # Only Linux has them.
        for line in (root / "proc/self/cgroup").read_text("utf-8").splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                own = Path(group.lstrip("/"))
                groups += [own, *own.parents]
    limits, mount = [psutil.virtual_memory().total], root / "sys/fs/cgroup"
    for own in groups:
        for file in (mount / own / "memory.max", mount / "memory" / own / "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # The other version of cgroups, or no limit.
                limits.append(int(file.read_bytes()))
    return min(limits)


def require_room(source: object, rows: int, schema: Schema, memory: int) -> None:
    features = schema.features
    row_bytes = sum(
        (column.size or 1) * (PEAK_BYTES_PER_CELL if name in features else _STORED_BYTES_PER_CELL)
        for name, column in schema.columns.items()
    )
    if rows * row_bytes > memory:
        raise InputError(
            f"{source} is too large for this machine: {rows:,} rows of {len(schema.columns):,} "
            f"columns need about {rows * row_bytes / _GIB:.1f} GiB, and it has "
            f"{memory / _GIB:.1f} GiB. Use a sample of at most {memory // row_bytes:,} rows, "
            "remove columns from data/schema.yaml, or move to a machine with more memory."
        )
