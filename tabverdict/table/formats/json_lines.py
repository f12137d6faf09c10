"""JSON Lines, or one JSON array of objects. A key that an object lacks is a missing value."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from tabverdict.errors import InputError
from tabverdict.table.formats.text import text_lines
from tabverdict.table.raw import Batch, Source, batch_rows, cells_array, positional_table
from tabverdict.table.schema import MAX_COLUMNS, ReadOptions


def open_json_lines(path: Path, options: ReadOptions) -> Source:
    # A key may first appear on any line, so finding the columns takes a pass of its own.
    seen: dict[str, Any] = {}
    count = 0
    for _, record in _records(path, options):
        seen |= record
        count += 1
        if len(seen) > MAX_COLUMNS:
            break
    if not count:
        raise InputError(f"{path} is empty.")
    keys = list(seen)

    def read(positions: Sequence[int]) -> Iterator[Batch]:
        records = _records(path, options)
        while block := list(islice(records, batch_rows(len(keys)) // 4)):
            columns = [cells_array([row.get(keys[i]) for _, row in block]) for i in positions]
            yield Batch(positional_table(columns), np.array([number for number, _ in block]))

    return Source(keys, read, count)


def _records(path: Path, options: ReadOptions) -> Iterator[tuple[int, dict[str, Any]]]:
    lines = text_lines(path, options.encoding)
    for position, (number, line) in enumerate(x for x in enumerate(lines, 1) if x[1].strip()):
        if position == 0 and line.lstrip().startswith("["):
            yield from _array_records(path, "".join(chain([line], lines)))
            return
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"{path}, line {number} is not a JSON object. JSON Lines has one whole {{...}} "
                "on each line, with no comments or trailing commas."
            )
        yield number, record


def _array_records(path: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        records = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a JSON array: {error}.") from None
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(
                f"{path}, row {number} is not a JSON object with a key for each column."
            )
        yield number, record
