"""The model files of a releases folder, and whether each is the one that was released."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple, Self

from tabverdict.errors import InputError
from tabverdict.io.workspace import RELEASED_MODEL, Workspace
from tabverdict.runtime.model import Model

LEDGER_FILE = Workspace(Path()).ledger.name
POINTER_FILE = f"{RELEASED_MODEL}.dvc"


class FileState(NamedTuple):
    """Whatever a write to a file changes."""

    inode: int
    size: int
    modified: int
    changed: int
    """On Windows the time of creation. Elsewhere it shows a copy that kept its mtime."""

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def version_files(releases: Path) -> dict[int, Path]:
    """Newest first, including those that DVC has yet to fetch."""
    found = [path for name in (RELEASED_MODEL, POINTER_FILE) for path in releases.glob(f"*/{name}")]
    files = {int(x.parent.name): x.parent / RELEASED_MODEL for x in found if _is_numbered(x)}
    return dict(sorted(files.items(), reverse=True))


def released_sha256(path: Path) -> str | None:
    """What the ledger beside a release's folder recorded. None if there is no such ledger."""
    path = path.absolute()
    ledger = path.parent.with_name(LEDGER_FILE) if _is_numbered(path) else None
    if ledger is None or not ledger.is_file():
        return None
    try:
        openings = json.loads(ledger.read_bytes())["openings"]
        hashes = {x["release"]: _shipped_sha256(x) for x in openings}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{ledger} is damaged. Restore it from git's history.") from None
    if (number := int(path.parent.name)) not in hashes:
        raise InputError(
            f"{ledger} has no release {number}. Copy the project's ledger here again, or make the "
            "release with `tabverdict release`."
        )
    return hashes[number]


def _shipped_sha256(opening: dict[str, Any]) -> str:
    refit = opening.get("refit")
    return str(refit["sha256"] if refit else opening["frozen"]["models"]["champion"])


def open_checked(path: Path, expected_sha256: str | None) -> tuple[Model, str]:
    """The model, and its file's SHA-256."""
    if not path.is_file() and (pointer := path.parent / POINTER_FILE).is_file():
        raise InputError(f"{path} has not been fetched. Run `dvc pull {pointer}`.")
    if not path.is_file():
        raise InputError(f"{path} is missing. Give a model file or a releases folder.")
    model = Model.open(path)
    # Hashed afterwards, so that a file which is replaced in between fails.
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    if expected_sha256 not in (None, sha256):
        raise InputError(
            f"{path} is not the file that was released: its SHA-256 should be {expected_sha256}. "
            "Restore it with `dvc pull --force`, or copy it again."
        )
    return model, sha256


def _is_numbered(path: Path) -> bool:
    return path.name in (RELEASED_MODEL, POINTER_FILE) and path.parent.name.isdecimal()
