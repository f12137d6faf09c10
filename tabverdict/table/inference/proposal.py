"""Propose a schema for a table, from its cells and from what the user said about it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any, get_args

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.errors import InputError
from tabverdict.io.documents import check
from tabverdict.table.cell_errors import CellError, setting_remedy, summary
from tabverdict.table.column_types import StringType, TypeName
from tabverdict.table.inference.columns import infer_column
from tabverdict.table.inference.conventions import detect_conventions
from tabverdict.table.inference.evidence import Evidence
from tabverdict.table.inference.hints import (
    likely_entities,
    likely_missing,
    likely_serials,
    likely_times,
)
from tabverdict.table.inference.history import likely_series, propose_history
from tabverdict.table.inference.labels import infer_target, infer_task, label_column, label_counts
from tabverdict.table.inference.roles import Request, Roles, assign_roles
from tabverdict.table.inference.sample import Sample, draw_sample
from tabverdict.table.load import open_table, open_typed, raw_batches
from tabverdict.table.overrides import assign
from tabverdict.table.parsing.coerce import read_cells
from tabverdict.table.raw import Source, plain_array
from tabverdict.table.schema import Column, Files, ReadOptions, Schema, Target
from tabverdict.task import Kind


@dataclass(frozen=True)
class Proposal:
    schema: Schema
    rows: int
    skipped: int
    label_rows: Mapping[str, int]
    likely_times: list[str]
    likely_entities: list[str]
    likely_serials: list[str]
    likely_missing: dict[str, list[str]]
    ranges: dict[str, tuple[float, float]]
    """The sample's least and greatest value, in each column whose reading took a choice."""
    sheet: str | None
    likely_series: tuple[list[str], str] | None
    """Keys and a horizon."""


@dataclass(frozen=True)
class Outline:
    """A table whose header agrees with the request. No row has been read yet."""

    path: Path
    request: Request
    options: ReadOptions
    source: Source
    roles: Roles


def read_outline(path: Path, request: Request) -> Outline:
    if request.task not in (None, *get_args(Kind)):
        raise InputError(f"--set target.task: choose from {', '.join(get_args(Kind))}.")
    reading = {k[5:]: v for k, v in request.overrides.items() if k.startswith("read.")}
    options = check(ReadOptions, reading, "--set read")
    source = open_table(path, options, options.names or [request.target])
    return Outline(path, request, options, source, assign_roles(request, source.names, path))


def propose(outline: Outline, files: Files) -> Proposal:
    path, request, source, roles = outline.path, outline.request, outline.source, outline.roles
    sample = draw_sample(raw_batches(source, source.names, path), roles.target)
    if sample is None:
        raise InputError(f"{path} has a header but no rows.")
    evidence = _gather_evidence(sample)
    kinds = roles.forced_types(evidence, request.task)
    options, inferred = _infer_columns(sample, evidence, outline.options, kinds)
    columns, time = roles.applied(inferred, evidence)

    column = columns[roles.target]
    counts = None if sample.labels is None else label_counts(sample.labels, column)
    task = request.task or infer_task(roles.target, counts, column)
    target = infer_target(roles.target, counts, task, request.positive)
    if sample.labels and task != "regression":
        columns[roles.target] = label_column(sample.labels, column)
    columns, typed = _readable(path, sample, columns, options, target, time)
    _require_centuries(path, evidence, columns, time)
    if files.test and options.encoding and not options.test_encoding:
        # A wrong UTF-8 fails to decode, where a wrong cp1252 would garble the text unnoticed.
        options = options.model_copy(update={"test_encoding": "utf-8"})
    serials = likely_serials(evidence, columns)
    chosen = [
        name
        for name, column in columns.items()
        if column.type == "time"
        or name in serials
        or (column.type == "number" and (column.missing or not evidence[name].all_numbers))
    ]

    content: dict[str, Any] = {"files": files, "read": options, "target": target.model_dump()}
    content |= {"time": time, "entity": roles.entity, "columns": columns}
    content |= {"series": roles.series, "horizon": request.horizon}
    for key, value in request.overrides.items():
        if not key.startswith(("read.", "columns.")):
            assign(content, key, value)
    schema = check(Schema, content, "The schema")
    if not schema.features:
        raise InputError(
            f"{path} has no column to predict from: the others are ids or excluded. To use one, "
            "add --set columns.NAME.role=feature"
        )
    hint = None
    if schema.time:
        keys = [x for x, c in columns.items() if c.type == "category" and c.role != "target"]
        texts, _ = read_cells(
            sample.batch.cells, sample.batch.rows, {x: columns[x] for x in keys}, options
        )
        scalars = [x for x in typed.column_names if columns[x].type in ("number", "time")]
        frame = pd.DataFrame(
            {x: typed[x].to_pandas() for x in scalars} | {x: texts[x].to_pandas() for x in keys}
        )
        if not schema.series and schema.horizon is None:
            hint = likely_series(schema, frame, sample.total_rows)
        elif "history" not in content:
            history = propose_history(schema, frame, sample.total_rows)
            schema = check(Schema, dict(schema) | {"history": history}, "The schema")
    return Proposal(
        schema,
        sample.total_rows,
        sample.batch.skipped,
        counts if counts and task != "regression" else {},
        [] if time else likely_times(evidence, columns),
        [] if roles.entity else likely_entities(evidence, columns),
        serials,
        likely_missing(evidence, columns),
        {name: tuple(pc.min_max(typed[name]).as_py().values()) for name in chosen},
        source.sheet,
        hint,
    )


def _require_centuries(
    path: Path, evidence: Mapping[str, Evidence], columns: Mapping[str, Column], time: str | None
) -> None:
    for name, seen in evidence.items():
        column = columns[name]
        used = column.type == "time" and (column.role == "feature" or name == time)
        if used and column.last_year is None and seen.century_is_unclear:
            past, future = (
                shlex.quote(f"columns.{name}.last_year={date.today().year + ahead}")
                for ahead in (0, 50)
            )
            raise InputError(
                f"{path}: the two-digit years of the column {name!r} could lie in either century. "
                f"Add --set {past} if they are all past, or --set {future} if not."
            )


def check_test_table(path: Path, schema: Schema) -> None:
    """Its columns and its first rows, so that a mismatch shows before a project is made."""
    _, columns, batches = open_typed(path, schema, is_test=True)
    for batch in islice(batches, 1):
        if batch.errors:
            raise InputError(summary(path, batch.errors, _remedy(batch.errors, columns)))


def _gather_evidence(sample: Sample) -> dict[str, Evidence]:
    """A column with neither a name nor a value is only a stray separator."""
    cells = sample.batch.cells
    every = (Evidence(n, plain_array(cells[n]), sample.total_rows) for n in cells.column_names)
    return {
        seen.name: seen for seen in every if not seen.name.startswith("Unnamed: ") or seen.texts
    }


def _infer_columns(
    sample: Sample,
    evidence: Mapping[str, Evidence],
    options: ReadOptions,
    kinds: Mapping[str, TypeName],
) -> tuple[ReadOptions, dict[str, Column]]:
    """Types show which cells bear on the table's conventions, and those can change types."""

    def infer(options: ReadOptions, na_is_missing: bool) -> dict[str, Column]:
        return {
            name: infer_column(seen, options, na_is_missing, kinds.get(name))
            for name, seen in evidence.items()
        }

    columns = infer(options, False)
    detected = detect_conventions(options, sample.batch.cells, columns)
    na_is_missing = any(
        not isinstance(column.handler, StringType) and evidence[name].matching(r"^\s*NA\s*$")
        for name, column in columns.items()
        if not evidence[name].all_numbers
    )
    if na_is_missing or detected.decimal != options.decimal:
        columns = infer(detected, na_is_missing)
    return detected, columns


def _readable(
    path: Path,
    sample: Sample,
    columns: dict[str, Column],
    options: ReadOptions,
    target: Target,
    time: str | None,
) -> tuple[dict[str, Column], pa.Table]:
    """A column that nothing uses need not be readable as its type: it becomes a category."""
    fallible = {
        name: c for name, c in columns.items() if c.type != "category" or c.role == "target"
    }
    typed, errors = read_cells(sample.batch.cells, sample.batch.rows, fallible, options, target)
    unused = {
        error.column
        for error in errors
        if columns[error.column].role in ("id", "ignore") and error.column != time
    }
    if errors := [error for error in errors if error.column not in unused]:
        partial = len(sample.batch.rows) < sample.total_rows
        raise InputError(
            summary(f"A sample of {path}" if partial else path, errors, _remedy(errors, columns))
        )
    relaxed = {name: Column(type="category", role=columns[name].role) for name in unused}
    return columns | relaxed, typed


def _remedy(errors: list[CellError], columns: Mapping[str, Column]) -> str:
    if parts := columns[errors[0].column].parts:
        return f"Fix the cells of {', '.join(parts)}, or empty them."
    missing, category = (
        shlex.quote(f"columns.{errors[0].column}.{key}")
        for key in ("missing=VALUE", "type=category")
    )
    if columns[errors[0].column].role == "target":
        return setting_remedy(errors) or f"Fix the cells, or add --set {missing}"
    return setting_remedy(errors) or f"Fix the cells, or add --set {missing} or --set {category}"
