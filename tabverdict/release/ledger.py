"""The record, kept in git, of every time that the test set was opened."""

import subprocess
from pathlib import Path

from pydantic import ValidationError

from tabverdict.errors import InputError
from tabverdict.io import workspace
from tabverdict.io.documents import Document
from tabverdict.io.files import write_text

LEDGER = workspace.RELEASES / "ledger.json"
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

    @property
    def folder(self) -> Path:
        return workspace.RELEASES / str(self.release)


class Ledger(Document):
    openings: list[Opening] = []

    @classmethod
    def read(cls) -> "Ledger":
        """Refuses a ledger that has lost an opening which git or a release folder knows of."""
        ledger = cls._parse(LEDGER.read_bytes()) if LEDGER.is_file() else cls()
        tracked = _git("show", f":./{LEDGER.as_posix()}")
        known = cls._parse(tracked.stdout).openings if tracked.returncode == 0 else []
        scored = {path.parent for path in workspace.RELEASES.glob(f"[0-9]*/{RESULT_FILE}")}
        if known != ledger.openings[: len(known)] or scored - {o.folder for o in ledger.openings}:
            raise InputError(
                f"{LEDGER} has lost or changed an earlier opening of the test set. "
                f"Restore it with `git checkout -- {LEDGER}`, or from git's history."
            )
        return ledger

    @classmethod
    def _parse(cls, content: bytes) -> "Ledger":
        try:
            return cls.model_validate_json(content)
        except ValidationError:
            raise InputError(f"{LEDGER} is damaged. Restore it from git's history.") from None

    def find(self, frozen: Frozen) -> Opening | None:
        return next((opening for opening in self.openings if opening.frozen == frozen), None)

    def next_release(self) -> int:
        """Past any folder that was put there by hand, too."""
        names = [path.name for path in workspace.RELEASES.glob("*") if path.name.isdecimal()]
        return max([0, *map(int, names), *(opening.release for opening in self.openings)]) + 1

    def record(self, opening: Opening) -> "Ledger":
        ledger = Ledger(openings=[*self.openings, opening])
        write_text(LEDGER, ledger.model_dump_json(indent=2) + "\n")
        # This fails only where DVC runs without git, and there the file is all there can be.
        _git("add", "--force", "--", str(LEDGER))
        return ledger


def _git(*arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], capture_output=True)
