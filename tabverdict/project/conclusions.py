"""What `init` concluded, for its user to check."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator

from tabverdict.table.inference.proposal import Proposal
from tabverdict.table.parsing.spelling import spell
from tabverdict.table.schema import Schema

_MOST_NAMES = 200
_INDENT, _WIDTH = 15, 98
_LEFT_OUT = {"id": "Ids, left out", "ignore": "Excluded"}


def conclusions(proposal: Proposal) -> str:
    schema = proposal.schema
    skipped = f" (skipped: {proposal.skipped:,} empty, header or totals)" * bool(proposal.skipped)
    lines = [
        _entry("Rows", [f"{proposal.rows:,}{skipped}"]),
        *_target_lines(proposal),
        *_column_lines(schema),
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
    readings = []
    for name, column in schema.columns.items():
        if name in schema.features:
            groups[f"Type {column.type}"].append(name)
        elif column.role != "target":
            role = "ignore" if column.role == "feature" else column.role
            groups[_LEFT_OUT.get(role, role.capitalize())].append(name)
        if column.missing:
            readings.append(f"{name}: {' or '.join(column.missing)} as missing")
        if column.unit:
            readings.append(f"{name}: without its unit {column.unit}")
        if column.parts:
            readings.append(f"{name}: from {' + '.join(column.parts)}")
    for heading in sorted(groups, key=lambda heading: (not heading.startswith("Type"), heading)):
        yield _entry(heading, groups[heading])
    if order := schema.read.date_order:
        readings.append(f"dates: {'day' if order == 'dmy' else 'month'} first")
    if schema.read.decimal == ",":
        readings.append("numbers: decimal comma")
    if readings:
        yield _entry("Read as", readings)


def _split_lines(proposal: Proposal) -> Iterator[str]:
    schema = proposal.schema
    keys = [f"{key} {name}" for key in ("time", "entity") if (name := getattr(schema, key))]
    yield _entry("Split", [f"by {' and '.join(keys)}" if keys else "at random"])
    if schema.time and schema.entity:
        yield _entry("", ["This judges on entities never seen before. To forecast for known ones,"])
        yield _entry("", ["such as your own stores, leave out --entity."])
    for name in proposal.likely_times:
        yield _entry("Likely time", [f"to judge on later rows: --time {shlex.quote(name)}"])
    for name in proposal.likely_entities:
        yield _entry("Likely entity", [f"to judge on unseen ones: --entity {shlex.quote(name)}"])
    for name in proposal.likely_serials:
        setting = shlex.quote(f"columns.{name}.type=time")
        yield _entry("Maybe dates", [f"if these are a spreadsheet's day numbers: --set {setting}"])
