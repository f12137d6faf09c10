"""What is wrong with a table's cells, told in one short summary."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

EXAMPLES_SHOWN = 3
FAULTS_SHOWN = 20
CHARACTERS_SHOWN = 40


class Unreadable(ValueError):
    """One cell cannot be read. Cells are grouped by the message, so it never quotes the cell."""


@dataclass(frozen=True)
class Fault:
    column: str
    problem: str
    count: int
    examples: tuple[tuple[int, str], ...]
    """The first rows at fault, each with its cell as `shown` gives it."""


def shown(cell: object) -> str:
    """A cell, short and with control characters escaped, for a message."""
    text = str(cell)
    return repr(text if len(text) <= CHARACTERS_SHOWN else text[:CHARACTERS_SHOWN] + "...")


def merged(faults: Iterable[Fault]) -> list[Fault]:
    """One fault for each column and problem."""
    kinds: dict[tuple[str, str], Fault] = {}
    for fault in faults:
        if earlier := kinds.get(key := (fault.column, fault.problem)):
            examples = (earlier.examples + fault.examples)[:EXAMPLES_SHOWN]
            fault = replace(fault, count=earlier.count + fault.count, examples=examples)
        kinds[key] = fault
    return list(kinds.values())


def setting_remedy(faults: Iterable[Fault]) -> str:
    """For a command line, where a fault names a setting."""
    problems = " ".join(fault.problem for fault in faults)
    choices = {"read.date_order": ("dmy", "mdy"), "read.decimal": (",", ".")}
    return " ".join(
        f"Mend the cells, or add --set {key}={first} or --set {key}={second}"
        for key, (first, second) in choices.items()
        if key in problems
    )


def summary(source: object, faults: Iterable[Fault], remedy: str = "") -> str:
    kinds = merged(faults)
    lines = [f"{source} needs mending:"]
    for fault in kinds[:FAULTS_SHOWN]:
        examples = ", ".join(f"row {row} {cell}".strip() for row, cell in fault.examples)
        more = ", ..." if fault.count > len(fault.examples) else ""
        cells = "1 cell" if fault.count == 1 else f"{fault.count:,} cells"
        lines.append(f"  column {fault.column!r}, {cells} ({examples}{more}): {fault.problem}")
    if rest := kinds[FAULTS_SHOWN:]:
        lines.append(f"  and {len(rest):,} more, from column {rest[0].column!r} on")
    return "\n".join([*lines, remedy] if remedy else lines)
