"""The record, kept in git, of every time that the test set was opened."""

import json
import subprocess
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from tabverdict.errors import InputError
from tabverdict.io.documents import Document, refuse_newer
from tabverdict.io.files import write_text
from tabverdict.io.workspace import Workspace

RESULT_FILE = "result.json"


class Frozen(Document):
    """Everything that decides a test score. Hashes are SHA-256."""

    champion: str
    threshold: float | None
    test_rows: str
    models: dict[str, str]


class Opening(Document):
    release: int
    """The number of its folder."""
    opened_at: str
    reason: str | None
    frozen: Frozen
    development_rows: str
    code: str
    version: str


class Ledger(Document):
    format: Literal[1] = 1
    openings: list[Opening] = []

    @classmethod
    def read(cls, workspace: Workspace) -> "Ledger":
        """Refuses a ledger that has lost an opening which git or a release folder knows of."""
        path = workspace.ledger
        ledger = cls._parse(path.read_bytes(), path) if path.is_file() else cls()
        tracked = _git(workspace, "show", f":./{path.relative_to(workspace.root).as_posix()}")
        known = cls._parse(tracked.stdout, path).openings if tracked.returncode == 0 else []
        scored = {file.parent.name for file in workspace.releases.glob(f"[0-9]*/{RESULT_FILE}")}
        listed = {str(opening.release) for opening in ledger.openings}
        if known != ledger.openings[: len(known)] or scored - listed:
            raise InputError(
                f"{path} has lost or changed an earlier opening of the test set. "
                f"Restore it with `git checkout -- {path}`, or from git's history."
            )
        return ledger

    @classmethod
    def _parse(cls, content: bytes, path: Path) -> "Ledger":
        try:
            refuse_newer(json.loads(content).get("format"), cls().format, path)
            return cls.model_validate_json(content)
        except (ValidationError, json.JSONDecodeError, UnicodeError, AttributeError):
            raise InputError(f"{path} is damaged. Restore it from git's history.") from None

    def find(self, frozen: Frozen) -> Opening | None:
        return next((opening for opening in self.openings if opening.frozen == frozen), None)

    def next_release(self, workspace: Workspace) -> int:
        """Past any folder that was put there by hand, too."""
        names = [path.name for path in workspace.releases.glob("*") if path.name.isdecimal()]
        return max([0, *map(int, names), *(opening.release for opening in self.openings)]) + 1

    def record(self, workspace: Workspace, opening: Opening) -> "Ledger":
        ledger = Ledger(openings=[*self.openings, opening])
        write_text(workspace.ledger, ledger.model_dump_json(indent=2) + "\n")
        # This fails only where DVC runs without git, and there the file is all there can be.
        _git(workspace, "add", "--force", "--", str(workspace.ledger.absolute()))
        return ledger


def _git(workspace: Workspace, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], cwd=workspace.root, capture_output=True)
