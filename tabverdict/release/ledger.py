"""The record, kept in git, of every time that the test set was opened."""

import hashlib
import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import ValidationError

from tabverdict.errors import InputError
from tabverdict.io.documents import Document, refuse_newer
from tabverdict.io.files import write_text
from tabverdict.io.workspace import RELEASED_MODEL, Workspace

CHAMPION = "champion"
RESULT_FILE, PAGE_FILE, TESTED_MODEL = "result.json", "release.html", "tested.onnx"
GIT_FILES = (PAGE_FILE, f"{RELEASED_MODEL}.dvc", f"{TESTED_MODEL}.dvc", RESULT_FILE)


class Frozen(Document):
    """Everything that decides a test score. Hashes are SHA-256."""

    champion: str
    threshold: float | None
    test_rows: str
    models: dict[str, str]


class Refit(Document):
    """The champion's recipe fitted on all rows, the test rows included."""

    rows: int
    sha256: str


class Opening(Document):
    release: int
    """The number of its folder."""
    opened_at: str
    reason: str | None
    frozen: Frozen
    development_rows: str
    code: str
    version: str
    refit: Refit | None = None
    """What ships in place of the frozen champion. It is entered once it has been fitted."""
    counts: bool = True
    """False for a release that only adds a refit to an earlier one, whose test scores it keeps."""

    @property
    def tested_file(self) -> str:
        return TESTED_MODEL if self.refit else RELEASED_MODEL

    @property
    def model_files(self) -> dict[str, str]:
        """The SHA-256 of each model in the release's folder."""
        shipped = {RELEASED_MODEL: self.refit.sha256} if self.refit else {}
        return shipped | {self.tested_file: self.frozen.models[CHAMPION]}

    def is_same(self, other: "Opening") -> bool:
        """Whatever number each has, and whether or not its refit has been entered yet."""
        return all(getattr(self, x) == getattr(other, x) for x in ("opened_at", "frozen", "counts"))


class Ledger(Document):
    format: Literal[1, 2] = 2
    openings: list[Opening] = []

    @property
    def count(self) -> int:
        """How often the test set has been opened."""
        return sum(opening.counts for opening in self.openings)

    @classmethod
    def read(cls, workspace: Workspace) -> "Ledger":
        """With any opening that the file has lost, and that git or a release still knows of."""
        path = workspace.ledger
        ledger = cls._parse(path.read_bytes(), path) if path.is_file() else cls()
        for revision in ("HEAD", "", _reference(workspace)):
            stored = git_file(workspace, path, revision)
            for opening in cls._parse(stored, path).openings if stored else []:
                ledger = ledger._including(opening)
        for file in sorted(workspace.releases.glob(f"[0-9]*/{RESULT_FILE}")):
            if file.parent.name not in {str(opening.release) for opening in ledger.openings}:
                ledger = ledger._including(_opening_in(file))
        return ledger

    def _including(self, opening: Opening) -> "Ledger":
        for known in filter(opening.is_same, self.openings):
            if opening.refit and not known.refit:
                return self._with(known.model_copy(update={"refit": opening.refit}))
            return self
        numbers = [known.release for known in self.openings]
        if opening.release in numbers:  # Another branch or clone has used its number.
            opening = opening.model_copy(update={"release": max(numbers) + 1})
        return self._with(opening)

    def _with(self, opening: Opening) -> "Ledger":
        """It replaces any entry of its number."""
        others = [known for known in self.openings if known.release != opening.release]
        return Ledger(openings=sorted([*others, opening], key=lambda x: x.release))

    @classmethod
    def _parse(cls, content: bytes, path: Path) -> "Ledger":
        try:
            refuse_newer(json.loads(content).get("format"), cls().format, path)
            return cls.model_validate_json(content)
        except (ValidationError, json.JSONDecodeError, UnicodeError, AttributeError):
            raise InputError(f"{path} is damaged. Delete it, and git's copy is used.") from None

    def next_release(self, workspace: Workspace) -> int:
        """Past any folder that was put there by hand, too."""
        names = [path.name for path in workspace.releases.glob("*") if path.name.isdecimal()]
        return max([0, *map(int, names), *(opening.release for opening in self.openings)]) + 1

    def record(self, workspace: Workspace, opening: Opening) -> "Ledger":
        ledger = self._with(opening)
        ledger.save(workspace)
        return ledger

    def save(self, workspace: Workspace) -> None:
        """Stage it with the releases' files, and keep them under a ref that no reset touches.

        git fails only where DVC runs without it, and there the files are all there can be.
        """
        path = workspace.ledger
        if not path.exists() or self._parse(path.read_bytes(), path) != self:
            write_text(path, self.model_dump_json(indent=2) + "\n")
        files = [x for name in GIT_FILES for x in workspace.releases.glob(f"[0-9]*/{name}")]
        add = ["add", "--force", "--", *(str(x.absolute()) for x in [path, *files])]
        _git(workspace, *add)
        with TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            _git(workspace, *add, **index)
            if tree := _git(workspace, "write-tree", **index):
                _git(workspace, "update-ref", _reference(workspace), tree.decode().strip())


def _opening_in(result: Path) -> Opening:
    try:
        return Opening.model_validate(json.loads(result.read_bytes())["opening"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{result} is damaged, and in no ledger. Move its folder away.") from None


def require_released_test_rows(workspace: Workspace, test: Path, sides: Path) -> None:
    """For a split that had to do without its record: it may not differ from the released one."""
    openings = Ledger.read(workspace).openings
    if openings and openings[-1].frozen.test_rows != sha256(test):
        raise InputError(
            f"{sides}, which keeps a released model's training rows out of the test set, is in "
            "neither DVC's cache nor its remote. Run `dvc push` where the pipeline last ran. If it "
            f"is lost for good, `mkdir {sides}` draws the test rows afresh."
        )


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def git_file(workspace: Workspace, path: Path, revision: str | None = None) -> bytes:
    """Empty if it is not there. The revision "" is the index, and the default is our own ref."""
    revision = _reference(workspace) if revision is None else revision
    name = path.relative_to(workspace.root).as_posix()
    return _git(workspace, "cat-file", "blob", f"{revision}:./{name}")


def _reference(workspace: Workspace) -> str:
    """One for each project in the repository."""
    folder = _git(workspace, "rev-parse", "--show-prefix").strip()
    return f"refs/tabverdict/releases-{hashlib.sha256(folder).hexdigest()[:8]}"


def _git(workspace: Workspace, *arguments: str, **environment: str) -> bytes:
    result = subprocess.run(
        ["git", *arguments], cwd=workspace.root, env=os.environ | environment, capture_output=True
    )
    if b"safe.directory" in result.stderr:  # Its openings would go uncounted.
        raise InputError(f"git refuses this repository: {result.stderr.decode(errors='replace')}")
    return b"" if result.returncode else result.stdout
