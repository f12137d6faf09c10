"""Find the schema's columns among a file's, whatever their letter case and spacing."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tabverdict.errors import InputError, suggest
from tabverdict.table.cell_errors import shown
from tabverdict.table.parsing.numerals import with_mark
from tabverdict.table.schema import ColumnSpec

NAMES_SHOWN = 8


def clean_name(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).replace("\ufeff", "").split())


def folded(name: object) -> str:
    return clean_name(name).casefold()


def raw_names(columns: Mapping[str, ColumnSpec]) -> list[str]:
    """The columns that a table must have, to give these."""
    names = (raw for name, column in columns.items() for raw in column.parts or [name])
    return list(dict.fromkeys(names))


def locate(wanted: Iterable[str], present: Sequence[object], source: object) -> dict[str, int]:
    """Each wanted name's position. Letter case matters only where it tells two columns apart."""
    wanted = list(wanted)
    exact, loose = defaultdict(list), defaultdict(list)
    claimed = set(map(clean_name, wanted))
    for position, name in enumerate(map(clean_name, present)):
        exact[name].append(position)
        if name not in claimed:
            loose[name.casefold()].append(position)
    found = {name: exact[clean_name(name)] or loose[folded(name)] for name in wanted}
    if absent := [name for name, positions in found.items() if not positions]:
        raise InputError(_absence(absent, list(map(clean_name, present)), claimed, source))
    for name, positions in found.items():
        if len(positions) > 1:
            raise InputError(f"{source} has {len(positions)} columns named {name!r}. Rename one.")
    return {name: positions[0] for name, positions in found.items()}


def _absence(absent: list[str], present: list[str], claimed: set[str], source: object) -> str:
    def listed(names: list[str]) -> str:
        rest = len(names) - NAMES_SHOWN
        return ", ".join(map(shown, names[:NAMES_SHOWN])) + (
            f" and {rest} more" if rest > 0 else ""
        )

    message = f"{source} has no column {listed(absent)}."
    others = [name for name in present if name not in claimed]
    message += suggest(absent[0], others)
    if len(others) == len(present):
        message += f" Its columns are {listed(present)}."
        numbers = any(with_mark(name, ".") is not None for name in present)
        if numbers or len(set(present)) < len(present) or not suggest(absent[0], others):
            message += " If it has no header row, give the names: --set read.names=a,b,c"
    return message
