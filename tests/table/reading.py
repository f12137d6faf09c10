"""Read a file as a user's project would: propose a schema, then validate against it."""

from pathlib import Path

from tabverdict.table.inference.proposal import propose, read_outline
from tabverdict.table.inference.roles import Request
from tabverdict.table.overrides import parse_overrides
from tabverdict.table.schema import Files
from tabverdict.table.validation import validate

AMPLE_MEMORY = 2**40


def proposal_for(path: Path, *settings, target="y", test=None, **request):
    request = Request(target, overrides=parse_overrides(settings), **request)
    return propose(read_outline(path, request), Files(table=path.name, test=test))


def validated(path: Path, *settings, **request):
    return validate(proposal_for(path, *settings, **request).schema, path.parent, AMPLE_MEMORY)


def values(table):
    """Columns by lower-case name, with None for NaN so that they can be compared."""
    return {
        name.lower(): [None if cell != cell else cell for cell in cells]
        for name, cells in table.to_pydict().items()
    }


def write_columns(folder: Path, name="table.csv", **columns):
    """A CSV of these cells, as written, with a target `y` unless one is given."""
    rows = len(next(iter(columns.values())))
    columns.setdefault("y", [("no", "yes")[row % 2] for row in range(rows)])
    lines = [columns, *zip(*columns.values(), strict=True)]
    quoted = (",".join(f'"{cell}"' for cell in line) for line in lines)
    (folder / name).write_text("\n".join(quoted) + "\n", encoding="utf-8")
    return folder / name
