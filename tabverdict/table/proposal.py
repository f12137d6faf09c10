"""Propose a schema for a table, from its cells and from what the user said about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, get_args

from tabverdict.documents import check
from tabverdict.errors import InputError
from tabverdict.table.coerce import read_cells
from tabverdict.table.conventions import settle
from tabverdict.table.evidence import Evidence
from tabverdict.table.faults import summary
from tabverdict.table.hints import assembled_name, likely_entities, likely_times
from tabverdict.table.infer import infer_column, is_row_id, is_time
from tabverdict.table.labels import infer_target, infer_task, label_counts
from tabverdict.table.load import open_table, raw_batches, read_batches
from tabverdict.table.names import folded, locate
from tabverdict.table.overrides import assign
from tabverdict.table.raw import plain_array
from tabverdict.table.sample import Sample, draw_sample
from tabverdict.table.schema import Column, ColumnType, Files, ReadOptions, Schema, Target
from tabverdict.table.validation import names_needed_in_test
from tabverdict.task import Kind

_REMEDY = (
    "Mend the cells, or add a setting such as --set read.date_order=dmy, --set read.decimal=, "
    "--set 'columns.NAME.missing=VALUE' or --set columns.NAME.type=category"
)


@dataclass(frozen=True)
class Request:
    """What the user said. Names may differ from the table's in letter case."""

    target: str
    task: Kind | None = None
    positive: object = None
    time: str | None = None
    entity: str | None = None
    exclude: Sequence[str] = ()
    entity_is_split: bool = True
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """Keys of the schema, such as read.decimal or columns.zip.type."""


@dataclass(frozen=True)
class Proposal:
    schema: Schema
    rows: int
    skipped: int
    label_rows: Mapping[str, int]
    likely_times: list[str]
    likely_entities: list[str]


def propose(path: Path, files: Files, request: Request) -> Proposal:
    reading = {k[5:]: v for k, v in request.overrides.items() if k.startswith("read.")}
    options = check(ReadOptions, reading, "--set read")
    source = open_table(path, options, options.names or [request.target])

    def resolve(name: str) -> str:
        return source.names[locate([name], source.names, path)[name]]

    target, excluded = resolve(request.target), list(map(resolve, request.exclude))
    entity = request.entity and resolve(request.entity)
    whole = request.time is None or folded(request.time) in map(folded, source.names)
    times = [resolve(n) for n in ([request.time] if whole else request.time.split(",")) if n]  # type: ignore[union-attr]
    if target in [*excluded, *times, entity]:
        raise InputError(f"{target!r} is the target, so it cannot be excluded or split by.")
    given = _column_overrides(request.overrides, source.names)

    sample = draw_sample(raw_batches(source, source.names, path), target)
    if sample is None:
        raise InputError(f"{path} has a header but no rows.")
    evidence = {
        name: seen
        for name in source.names
        if (seen := Evidence(name, plain_array(sample.batch.cells[name]), sample.total_rows)).texts
        or not name.startswith("Unnamed: ")
        or name in (target, entity, *times)
    }
    kinds = {name: keys["type"] for name, keys in given.items() if "type" in keys}
    if entity:
        kinds.setdefault(entity, "category")
    if len(times) == 1 and _holds_numeric_dates(evidence[times[0]]):
        kinds.setdefault(times[0], "time")
    if request.task == "regression":
        kinds.setdefault(target, "number")
    options, columns = _infer_columns(sample, evidence, options, kinds)

    for name, column in columns.items():
        keys: dict[str, Any] = {}
        if name == target:
            keys = {"role": "target", "digits": None}
        elif name in excluded:
            keys = {"role": "ignore"}
        elif name == entity:
            keys = {"role": "id" if request.entity_is_split else "feature"}
        elif name not in (*times, *kinds) and is_row_id(evidence[name], column, options):
            keys = {"role": "id"}
        content = column.model_dump(exclude_defaults=True) | keys | given.get(name, {})
        columns[name] = check(Column, content, f"--set columns.{name}")
    time = times[0] if times else None
    if len(times) > 1:
        time = assembled_name(times, columns)
        role = "ignore" if set(times) & set(excluded) else "feature"
        columns[time] = check(Column, {"type": "time", "role": role, "parts": times}, "--time")
    elif time and columns[time].type not in ("time", "number"):
        columns[time] = Column(type="time", role=columns[time].role)

    counts = sample.labels and label_counts(sample.labels, columns[target])
    task = request.task or infer_task(target, counts, columns[target])
    outcome = infer_target(target, counts, task, request.positive)
    if task != "regression" and columns[target].type != "category":
        # Blanks among numbered or boolean labels are not classes.
        blanks = set(label_counts(sample.labels or counts, Column(type="category"))) - set(counts)  # type: ignore[arg-type]
        columns[target] = Column(type="category", role="target", missing=[*sorted(blanks)])
    _require_readable(path, sample, columns, options, outcome, time)

    content = {"files": files, "read": options, "target": outcome.model_dump(), "columns": columns}
    content |= {"time": time, "entity": entity}
    for key, value in request.overrides.items():
        if not key.startswith(("read.", "columns.")):
            assign(content, key, value)
    schema = check(Schema, content, "The schema")
    if not schema.features:
        raise InputError(
            f"{path} has no column to predict from: the others are ids or excluded. To use one, "
            "add --set columns.NAME.role=feature"
        )
    return Proposal(
        schema,
        sample.total_rows,
        sample.batch.skipped,
        {} if task == "regression" else counts or {},
        [] if time else likely_times(evidence, columns),
        [] if entity else likely_entities(evidence, columns),
    )


def check_test_table(path: Path, schema: Schema) -> None:
    """Its columns and its first rows, so that a mismatch shows before a project is made."""
    source = open_table(path, schema.read, list(schema.columns))
    columns, names = names_needed_in_test(schema, source.names)
    batches = read_batches(raw_batches(source, names, path), columns, schema.read, schema.target)
    for batch in islice(batches, 1):
        if batch.faults:
            raise InputError(summary(path, batch.faults, _REMEDY))


def _column_overrides(overrides: Mapping[str, Any], names: list[str]) -> dict[str, dict[str, Any]]:
    """Split columns.NAME.KEY, where the name may hold dots and the key may be nested."""
    given: dict[str, dict[str, Any]] = {}
    for key, value in overrides.items():
        if key.startswith("columns."):
            name, _, last = key.removeprefix("columns.").rpartition(".")
            if name.endswith((".encoding", ".waive")) and name not in names:
                name, _, block = name.rpartition(".")
                last = f"{block}.{last}"
            if not name:
                raise InputError(f"--set {key}: name a column and a key, as in columns.zip.type.")
            if last == "type" and value not in get_args(ColumnType):
                raise InputError(f"--set {key}: choose from {', '.join(get_args(ColumnType))}.")
            name = names[locate([name], names, f"--set {key}: the table")[name]]
            assign(given.setdefault(name, {}), last, value)
    return given


def _holds_numeric_dates(seen: Evidence) -> bool:
    """20240131 or epoch seconds. Shorter numbers count periods, and stay numbers."""
    return seen.share(lambda text: len(text) >= 8 and is_time(text)) == 1


def _infer_columns(
    sample: Sample,
    evidence: Mapping[str, Evidence],
    options: ReadOptions,
    kinds: Mapping[str, ColumnType],
) -> tuple[ReadOptions, dict[str, Column]]:
    """Types show which cells bear on the table's conventions, and those can change types."""

    def infer(options: ReadOptions, na_is_missing: bool) -> dict[str, Column]:
        return {
            name: infer_column(seen, options, na_is_missing, kinds.get(name))
            for name, seen in evidence.items()
        }

    columns = infer(options, False)
    settled = settle(options, sample.batch.cells, columns)
    uses_na = any("NA" in seen.texts for seen in evidence.values())
    na_is_missing = uses_na and any(
        "NA" in evidence[name].texts and column.type not in ("category", "text")
        for name, column in columns.items()
    )
    if na_is_missing or settled.decimal != options.decimal:
        columns = infer(settled, na_is_missing)
    return settled, columns


def _require_readable(
    path: Path,
    sample: Sample,
    columns: dict[str, Column],
    options: ReadOptions,
    target: Target,
    time: str | None,
) -> None:
    """A column that nothing uses need not be readable as its type: it becomes a category."""
    fallible = {
        name: c for name, c in columns.items() if c.type != "category" or c.role == "target"
    }
    _, faults = read_cells(sample.batch.cells, sample.batch.rows, fallible, options, target)
    unused = {
        fault.column
        for fault in faults
        if columns[fault.column].role in ("id", "ignore") and fault.column != time
    }
    columns |= {name: Column(type="category", role=columns[name].role) for name in unused}
    if faults := [fault for fault in faults if fault.column not in unused]:
        partial = len(sample.batch.rows) < sample.total_rows
        raise InputError(summary(f"A sample of {path}" if partial else path, faults, _REMEDY))
