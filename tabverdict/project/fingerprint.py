"""Hash the code that a stage imports, since DVC does not follow imports."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from tabverdict.models.registry import model_modules

PACKAGE = Path(__file__).parent.parent
# A wheel carries the scripts inside the package, and a checkout keeps them beside it.
STAGES = PACKAGE / "stages" if (PACKAGE / "stages").is_dir() else PACKAGE.parent / "stages"
# It imports every stage's settings, whose values DVC tracks by itself.
NOT_FOLLOWED = PACKAGE / "project" / "params.py"


def _module_file(dotted: str) -> Path:
    return PACKAGE.parent.joinpath(*dotted.split(".")).with_suffix(".py")


def _imported_names(node: ast.AST) -> Iterator[str]:
    """Also from within functions. `from a import b` gives a and a.b, as b may be a module."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module:
        yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    elif not (isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _imported_names(child)


@cache
def _imported_files(path: Path) -> list[Path]:
    names = _imported_names(ast.parse(path.read_bytes()))
    files = (_module_file(name) for name in names if name.startswith("tabverdict."))
    return [file for file in files if file.is_file() and file != NOT_FOLLOWED]


def code_files(stage: str, model: str | None = None) -> list[Path]:
    """The modules that a stage can reach. Training also reaches its model's module."""
    pending = [STAGES / f"{stage}.py"]
    if stage == "train" and model:
        pending.append(_module_file(model_modules()[model]))
    found = set()
    while pending:
        if (path := pending.pop()) not in found:
            found.add(path)
            pending += _imported_files(path)
    if stage == "report":
        found.update(path for path in PACKAGE.glob("report/templates/*") if path.is_file())
    return sorted(found, key=lambda path: (path.parent.name, path.name))


def code_hash(stage: str, model: str | None = None) -> str:
    """The same for a wheel and for a checkout, and whatever the line ends."""
    sources = (path.read_text(encoding="utf-8") for path in code_files(stage, model))
    return hashlib.sha256("\0".join(sources).encode()).hexdigest()


def hash_name(stage: str, model: str | None = None) -> str:
    """The file among the workspace's code hashes that the stage depends on."""
    return f"train-{model}" if stage == "train" else stage
