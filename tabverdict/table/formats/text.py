"""The lines of a text file, compressed or not."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from tabverdict.errors import InputError

MAX_LINE_CHARACTERS = 32_000_000
_PROBES, _PROBE_BYTES = 32, 2**16
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}
_OPENERS: dict[str | None, Callable[..., Any]] = {
    None: open,
    "gzip": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
}


def compression(path: Path) -> str | None:
    return _COMPRESSIONS.get(path.suffix.lower())


def inner_suffix(path: Path) -> str:
    """The suffix that the file has once it is unpacked."""
    if compression(path) == "zip":
        with _unpacked(path) as file:
            return Path(file.name).suffix.lower()
    return (path.with_suffix("") if compression(path) else path).suffix.lower()


def marked_encoding(path: Path) -> str | None:
    """UTF-16, where a byte order mark says so."""
    with _unpacked(path) as file:
        return "utf-16" if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else None


def text_lines(path: Path, encoding: str | None) -> Generator[str, None, None]:
    try:
        with (
            _unpacked(path) as stream,
            io.TextIOWrapper(stream, encoding or "utf-8-sig", newline="") as file,
        ):
            while line := file.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{path} has a line past the limit of {MAX_LINE_CHARACTERS:,} characters."
                    )
                yield line
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, "
            "as in read.encoding=cp1252 (for a project's test table, read.test_encoding)."
        ) from None


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes]]:
    kind = compression(path)
    try:
        with ExitStack() as stack:
            if kind == "zip":
                archive = stack.enter_context(ZipFile(path))
                yield stack.enter_context(archive.open(_only_member(archive)))
            else:
                yield stack.enter_context(_OPENERS[kind](path, "rb"))
    # zipfile raises RuntimeError for a password, or for a method that it lacks.
    except (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, BadZipFile) as error:
        if kind is None:
            raise
        raise InputError(f"{path} is not a whole {kind} file: {error}") from None


def _only_member(archive: ZipFile) -> str:
    """Folders, and the hidden files that macOS adds, do not count."""
    names = [x for x in archive.namelist() if x.rpartition("/")[2][:1] not in ("", ".")]
    if len(names) != 1:
        raise InputError(f"{archive.filename} holds {len(names)} files. Unpack it, and name one.")
    return names[0]


def estimated_lines(path: Path) -> int:
    """From pieces spread over the file, since its first rows may be unusually short."""
    size = path.stat().st_size
    lines = read = 0
    with path.open("rb") as file:
        for start in range(0, size, max(size // _PROBES, _PROBE_BYTES)):
            file.seek(start)
            piece = file.read(_PROBE_BYTES)
            lines, read = lines + piece.count(b"\n"), read + len(piece)
    return lines * size // read
