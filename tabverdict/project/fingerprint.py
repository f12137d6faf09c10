"""Hash the code that a stage imports, since DVC does not follow imports."""

import hashlib
import re
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent.parent

# A pattern in place of `ast`, which would cost each stage a tenth of a second. Ruff keeps
# imports absolute and in this form.
IMPORT = re.compile(r"^ *from tabverdict((?:\.\w+)*) import (\([^)]*\)|.*)", re.MULTILINE)
TYPING_ONLY = re.compile(r"^if TYPE_CHECKING:\n(?:(?: +.*)?\n)*", re.MULTILINE)


def _module_file(dotted: str) -> Path:
    return PACKAGE.joinpath(*dotted.split(".")).with_suffix(".py")


def _source(path: Path) -> str:
    return path.read_text(encoding="utf-8")


@cache
def _imported_files(path: Path) -> list[Path]:
    candidates = []
    for module, names in IMPORT.findall(TYPING_ONLY.sub("", _source(path))):
        candidates += [module] if module else []
        candidates += [f"{module}.{name}" for name in re.findall(r"\w+", names)]
    return [file for file in map(_module_file, candidates) if file.is_file()]


def code_files(stage: str, model: str | None = None) -> list[Path]:
    """The modules that a stage can reach. Training also reaches its model's module."""
    pending = [_module_file(f"stages.{stage}")]
    if stage == "train":
        pending.append(
            _module_file(f"models.{'trees' if model in ('gbt', 'forest') else 'networks'}.{model}")
        )
    found = set()
    while pending:
        if (path := pending.pop()) not in found:
            found.add(path)
            pending += _imported_files(path)
    if stage == "report":
        found.update(path for path in PACKAGE.glob("**/templates/*") if path.is_file())
    return sorted(found)


def code_hash(stage: str, model: str | None = None) -> str:
    digest = hashlib.sha256()
    for path in code_files(stage, model):
        digest.update(f"{path.relative_to(PACKAGE).as_posix()}\0{_source(path)}\0".encode())
    return digest.hexdigest()


def hash_name(stage: str, model: str | None = None) -> str:
    """The file under work/code that the stage depends on."""
    return f"train-{model}" if stage == "train" else stage
