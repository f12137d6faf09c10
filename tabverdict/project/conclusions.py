"""What `init` concluded, for its user to check."""

import math
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC

from tabverdict.table.inference.proposal import Proposal
from tabverdict.table.parsing.dates import read_time, utc_time
from tabverdict.table.parsing.numerals import SECONDS
from tabverdict.table.parsing.spelling import spell
from tabverdict.table.schema import Schema

_MOST_NAMES = 200
_INDENT, _WIDTH = 15, 98
_LEFT_OUT = {"id": "Ids, left out", "ignore": "Excluded"}


def conclusions(proposal: Proposal) -> str:
    schema = proposal.schema
    rows = f"{proposal.rows:,}"
    if proposal.sheet:
        rows += f" on the sheet {proposal.sheet!r}"
    if proposal.skipped:
        rows += f" (skipped: {proposal.skipped:,} empty, header or totals)"
    lines = [
        _entry("Rows", [rows]),
        *_target_lines(proposal),
        *_column_lines(schema),
        *_reading_lines(proposal),
        *_split_lines(proposal),
    ]
    return "\n".join(lines)


def _entry(heading: str, items: Iterable[str]) -> str:
    """Lines break between items, so that a name or a flag can be copied whole."""
    listed = list(items)
    if (rest := len(listed) - _MOST_NAMES) > 0:
        listed[_MOST_NAMES:] = [f"and {rest:,} more"]
    lines = [f"{heading:<{_INDENT}}"]
    for number, item in enumerate(listed, 1):
        text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in item)
        if number > 1 and len(lines[-1]) + len(text) > _WIDTH:
            lines.append(" " * _INDENT)
        lines[-1] += f" {text}{',' * (number < len(listed))}"
    return "\n".join(lines)


def _target_lines(proposal: Proposal) -> Iterator[str]:
    target = proposal.schema.target
    yield _entry("Target", [f"{target.column}: {target.task} (to change: --task)"])
    if proposal.label_rows:
        counts = sorted(proposal.label_rows.items())
        yield _entry("Labels", (f"{label} ({rows:,})" for label, rows in counts))
    if target.positive is not None:
        yield _entry("Positive label", [f"{spell(target.positive)} (to change: --positive)"])


def _column_lines(schema: Schema) -> Iterator[str]:
    groups = defaultdict(list)
    for name, column in schema.columns.items():
        if name in schema.features:
            groups[f"Type {column.type}"].append(name)
        elif column.role != "target":
            role = "ignore" if column.role == "feature" else column.role
            groups[_LEFT_OUT.get(role, role.capitalize())].append(name)
    for heading in sorted(groups, key=lambda heading: (not heading.startswith("Type"), heading)):
        yield _entry(heading, groups[heading])


def _reading_lines(proposal: Proposal) -> Iterator[str]:
    """Each choice beside the range that it led to, in which a wrong one stands out."""
    schema, readings = proposal.schema, []
    if order := schema.read.date_order:
        readings.append(f"dates: {'day' if order == 'dmy' else 'month'} first")
    if schema.read.decimal:
        readings.append(f"numbers: decimal {'comma' if schema.read.decimal == ',' else 'point'}")
    for name, column in schema.columns.items():
        choices = []
        if column.missing:
            choices.append(f"{' or '.join(column.missing)} as missing")
        if column.unit:
            choices.append(
                "as seconds" if column.unit == SECONDS else f"without its unit {column.unit}"
            )
        if column.parts:
            choices.append(f"from {' + '.join(column.parts)}")
        if column.digits:
            choices.append(f"padded to {column.digits} digits")
        if name in proposal.ranges and not math.isnan(proposal.ranges[name][0]):
            choices.append(" to ".join(_value(x, column.type) for x in proposal.ranges[name]))
        if choices:
            readings.append(f"{name}: {'; '.join(choices)}")
    if readings:
        yield _entry("Read as", readings)
    for name, values in proposal.likely_missing.items():
        setting = shlex.quote(f"columns.{name}.missing={','.join(values)}")
        yield _entry("Maybe missing", [f"if {values[-1]} is no real value: --set {setting}"])
    for name in proposal.likely_serials:
        setting = shlex.quote(f"columns.{name}.type=time")
        ends = (read_time(spell(x), None, UTC) for x in proposal.ranges[name])
        span = " to ".join(_value(x, "time") for x in ends)
        yield _entry("Maybe dates", [f"if a spreadsheet's days, {span}: --set {setting}"])


def _value(value: float, kind: str) -> str:
    if kind == "time":
        with suppress(OverflowError):
            return utc_time(value).date().isoformat()
    return f"{value:.10g}"


def _split_lines(proposal: Proposal) -> Iterator[str]:
    schema = proposal.schema
    keys = [f"{key} {name}" for key in ("time", "entity") if (name := getattr(schema, key))]
    yield _entry("Split", [f"by {' and '.join(keys)}" if keys else "at random"])
    if schema.time and schema.entity:
        yield _entry("", ["This judges on entities never seen before. To forecast for known ones,"])
        yield _entry("", ["such as your own stores, leave out --entity."])
    if schema.series or schema.horizon is not None:
        yield _entry("History", schema.history or ["none: the table is too short for this horizon"])
    if proposal.likely_series:
        series, horizon = proposal.likely_series
        options = "".join(f"--series {shlex.quote(name)} " for name in series)
        yield _entry("Likely series", [f"to forecast from the past: {options}--horizon {horizon}"])
    elif schema.time and not schema.series:
        for name in proposal.likely_entities:
            yield _entry("Likely series", [f"to use each one's past: --series {shlex.quote(name)}"])
    for name in proposal.likely_times:
        yield _entry("Likely time", [f"to judge on later rows: --time {shlex.quote(name)}"])
    for name in proposal.likely_entities:
        yield _entry("Likely entity", [f"to judge on unseen ones: --entity {shlex.quote(name)}"])
