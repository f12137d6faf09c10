"""The lines of a text file, gzipped or not."""

import gzip
import zlib
from collections.abc import Generator
from pathlib import Path

from tabverdict.errors import InputError

MAX_LINE_CHARACTERS = 32_000_000
_PROBES, _PROBE_BYTES = 32, 2**16


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def text_lines(path: Path, encoding: str | None) -> Generator[str, None, None]:
    opener = gzip.open if is_gzipped(path) else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig", newline="") as file:
            while line := file.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{path} has a line past the limit of {MAX_LINE_CHARACTERS:,} characters."
                    )
                yield line
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, "
            "as in read.encoding=cp1252 or utf-16."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from None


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
