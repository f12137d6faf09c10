"""Progress and time left: a live bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

LOG_SECONDS = 30
Item = TypeVar("Item")


def progress(
    items: Iterable[Item], label: str, total: int, unit: str, line: int = 0
) -> Iterable[Item]:
    """Jobs that run at the same time each draw on a `line` of their own."""
    if sys.stderr.isatty():
        return tqdm(items, label, total, leave=False, unit=unit, position=line)
    return _logged(items, label, total, unit)


def _logged(items: Iterable[Item], label: str, total: int, unit: str) -> Iterator[Item]:
    """tqdm's carriage returns and padding would litter a log."""
    started = shown = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        now = time.monotonic()
        if now - shown >= LOG_SECONDS and done < total:
            left = tqdm.format_interval((now - started) * (total - done) / done)
            print(f"{label}: {done} of {total} {unit}s, at most about {left} left", file=sys.stderr)
            shown = now
