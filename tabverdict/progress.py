"""Progress and time left: a live bar on a terminal, and an occasional line in a log."""

import sys
from collections.abc import Iterable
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
    return tqdm(
        items,
        label,
        total,
        leave=False,
        unit=unit,
        position=0,
        delay=LOG_SECONDS,
        mininterval=LOG_SECONDS,
        maxinterval=10 * LOG_SECONDS,
        bar_format="{desc}: {n_fmt} of {total_fmt} {unit}s, at most about {remaining} left\n",
    )
