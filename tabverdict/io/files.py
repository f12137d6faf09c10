"""Write files whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tabverdict.errors import InputError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block succeeds.

    The block may create a file or a folder there. A folder never replaces one with content.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # .gitignore and .dvcignore list this ending, since a killed process cannot clean up.
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        _replace(path, scratch)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        else:
            scratch.unlink(missing_ok=True)


def _replace(path: Path, scratch: Path) -> None:
    try:
        scratch.replace(path)
    except PermissionError:
        if not (path.is_file() and scratch.is_file()):
            raise
        # Windows replaces no file that is open, as in Excel. The work may have taken hours.
        kept = scratch.rename(path.with_stem(f"{path.stem}.new-{os.getpid()}"))
        raise InputError(
            f"{path} cannot be replaced, most likely because another program has it open. It is "
            f"unchanged, and the new content is in {kept}. Close it, and move that in its place."
        ) from None


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: object) -> None:
    """NaN is refused: it is not JSON, and DVC shows it as changed in every diff."""
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
