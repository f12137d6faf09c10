"""Refuse a table that the pipeline could not hold, before any time is spent on it."""

from contextlib import suppress
from pathlib import Path

import psutil

from tabverdict.errors import InputError
from tabverdict.table.schema import Schema

PEAK_BYTES_PER_CELL = 40
"""What the hungriest stage needs for each cell of a feature."""
_STORED_BYTES_PER_CELL = 8
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_GIB = 2**30


def machine_memory() -> int:
    limits = [psutil.virtual_memory().total]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # There is no container, or it has no limit.
            limits.append(int(Path(file).read_bytes()))
    return min(limits)


def require_room(source: object, rows: int, schema: Schema, memory: int) -> None:
    features = schema.features
    row_bytes = sum(
        (column.size or 1) * (PEAK_BYTES_PER_CELL if name in features else _STORED_BYTES_PER_CELL)
        for name, column in schema.columns.items()
    )
    if rows * row_bytes > memory:
        raise InputError(
            f"{source} is too large for this machine: {rows:,} rows of {len(schema.columns):,} "
            f"columns need about {rows * row_bytes / _GIB:.1f} GiB, and it has "
            f"{memory / _GIB:.1f} GiB. Use a sample of at most {memory // row_bytes:,} rows, "
            "remove columns from data/schema.yaml, or move to a machine with more memory."
        )
