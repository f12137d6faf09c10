"""Lay a project's files in a folder, such that a failure leaves it as it was."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tabverdict.table.formats.parquet_files import parquet_files


class Scaffold:
    def __init__(self, folder: Path, undo: ExitStack) -> None:
        self.folder = folder
        self.undo = undo

    def claim(self, name: Path | str) -> Path:
        """Call this before anything creates or changes the path."""
        path = self.folder / name
        if path.is_file():
            self.undo.callback(path.write_bytes, path.read_bytes())
        elif missing := [part for part in (path, *path.parents) if not part.exists()]:
            self.undo.callback(_remove, missing[-1])
            path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, name: Path | str, text: str) -> None:
        self.claim(name).write_bytes(text.encode())

    def add_lines(self, name: Path | str, lines: Iterable[str]) -> None:
        """Append those that the file lacks."""
        path = self.claim(name)
        content = path.read_bytes() if path.exists() else b""
        encoded = (line.encode(errors="surrogateescape") for line in lines)
        if new := [line for line in encoded if line not in content.splitlines()]:
            start = b"\n" if content and not content.endswith(b"\n") else b""
            path.write_bytes(content + start + b"\n".join(new) + b"\n")

    def copy_table(self, source: Path, name: Path) -> None:
        destination = self.claim(name)
        for file in parquet_files(source):
            copy = destination / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


@contextmanager
def scaffold(folder: Path) -> Iterator[Scaffold]:
    with ExitStack() as undo:
        yield Scaffold(folder, undo)
        undo.pop_all()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
