"""What is wrong with a table's cells, told in one short summary."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

EXAMPLES_SHOWN = 3
ERRORS_SHOWN = 20
CHARACTERS_SHOWN = 40


class Unreadable(ValueError):
    """One cell cannot be read. Cells are grouped by the message, so it never quotes the cell."""


@dataclass(frozen=True)
class CellError:
    column: str
    problem: str
    count: int
    examples: tuple[tuple[int, str], ...]
    """The first failing rows, each with its cell as `shown` gives it."""


def shown(cell: object) -> str:
    """A cell, short and with control characters escaped, for a message."""
    text = str(cell)
    return repr(text if len(text) <= CHARACTERS_SHOWN else text[:CHARACTERS_SHOWN] + "...")


def merged(errors: Iterable[CellError]) -> list[CellError]:
    """One error for each column and problem."""
    kinds: dict[tuple[str, str], CellError] = {}
    for error in errors:
        if earlier := kinds.get(key := (error.column, error.problem)):
            examples = (earlier.examples + error.examples)[:EXAMPLES_SHOWN]
            error = replace(error, count=earlier.count + error.count, examples=examples)
        kinds[key] = error
    return list(kinds.values())


def setting_remedy(
    errors: Iterable[CellError], form: str = "add {}", setting: str = "--set read.{}={}"
) -> str:
    """Where an error names a setting: how to give it, by default on a command line."""
    problems = " ".join(error.problem for error in errors)
    choices = {"date_order": ("dmy", "mdy"), "decimal": (",", ".")}
    return "\n".join(
        "Fix the cells, or " + form.format(" or ".join(setting.format(key, x) for x in values))
        for key, values in choices.items()
        if f"read.{key}" in problems
    )


def summary(source: object, errors: Iterable[CellError], remedy: str = "") -> str:
    kinds = merged(errors)
    count = "1 error" if len(kinds) == 1 else f"{len(kinds):,} errors"
    lines = [f"{source} has {count}:"]
    for error in kinds[:ERRORS_SHOWN]:
        examples = ", ".join(f"row {row} {cell}".strip() for row, cell in error.examples)
        more = ", ..." if error.count > len(error.examples) else ""
        cells = "1 cell" if error.count == 1 else f"{error.count:,} cells"
        lines.append(f"  column {error.column!r}, {cells} ({examples}{more}): {error.problem}")
    if rest := kinds[ERRORS_SHOWN:]:
        lines.append(f"  and {len(rest):,} more, from column {rest[0].column!r} on")
    return "\n".join([*lines, remedy] if remedy else lines)
