"""Measure model files as they would be served: raw values in, on one core."""

import platform
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pyarrow as pa

from tabverdict.metrics import significant
from tabverdict.models.records import ModelRecord
from tabverdict.runtime.model import Model
from tabverdict.table.schema import ColumnSpec
from tabverdict.verdict.costs import Cost

BATCH_ROWS = 1024
SINGLE_ROWS = 64
SECONDS = 0.06
"""How long each measurement repeats for."""
FEWEST_CALLS = 20


def raw_rows(typed: pa.Table, columns: Mapping[str, ColumnSpec]) -> list[dict[str, Any]]:
    """Typed rows as a caller would send them, so that reading the cells is timed as well."""
    rows = []
    for cells in typed.select(list(columns)).to_pylist():
        row: dict[str, Any] = {}
        for name, column in columns.items():
            row |= column.handler.raw_cells(name, cells[name] if column.size else [cells[name]])
        rows.append(row)
    return rows


def _durations(call: Callable[[Any], object], inputs: Sequence[Any], fewest: int) -> list[float]:
    call(inputs[0])  # The first call allocates buffers.
    durations: list[float] = []
    deadline = perf_counter() + SECONDS
    while len(durations) < fewest or perf_counter() < deadline:
        argument = inputs[len(durations) % len(inputs)]
        start = perf_counter()
        call(argument)
        durations.append(perf_counter() - start)
    return durations


def measure(
    path: Path, model: Model, record: ModelRecord, typed: pa.Table, training_s: float, price: float
) -> Cost:
    """`model` is the file at `path`, and `price` is that of a core for an hour.

    `typed` holds the card's `row_columns`, so that looking up the history is timed too.
    """

    def predict_batch(batch: pa.Table) -> pa.Table:
        history = model.history
        return model.predict_typed(history.complete_table(batch, str) if history else batch)

    rows = raw_rows(typed.slice(0, SINGLE_ROWS), model.card.row_columns)
    latency, slow = np.quantile(_durations(model.predict_one, rows, FEWEST_CALLS), [0.5, 0.95])
    # A batch lasts long enough to be interrupted by other work, so the fastest one is taken.
    in_batch = min(_durations(predict_batch, [typed], 2)) / len(typed)
    return Cost(
        latency_us=significant(latency * 1e6, 3),
        latency_p95_us=significant(slow * 1e6, 3),
        rows_per_second=round(significant(1 / in_batch, 3)),
        usd_per_million=significant(latency * 1e6 / 3600 * price, 3),
        batch_usd_per_million=significant(in_batch * 1e6 / 3600 * price, 3),
        size_mb=round(path.stat().st_size / 1e6, 6),
        training_s=significant(training_s, 3),
        parameters=record.parameters,
        settings=record.settings,
        preprocessing_steps=len(record.preprocessing),
    )


def serving_packages() -> dict[str, float]:
    """Megabytes of each package that plain `tabverdict` brings in, from the installer's records."""
    sizes: dict[str, float] = {}
    pending = ["tabverdict"]
    while pending:
        # One that is required only on another platform is not installed here.
        with suppress(metadata.PackageNotFoundError):
            package = metadata.distribution(pending.pop())
            if (name := package.name) not in sizes:
                # `package.files` would build a path for each of many thousand files.
                record = package.read_text("RECORD") or ""
                sizes[name] = sum(map(int, re.findall(r",(\d+)$", record, re.MULTILINE))) / 1e6
                needs = [line for line in package.requires or [] if "extra" not in line]
                pending += [re.split(r"[^\w.-]", line)[0] for line in needs]
    return {name: round(size, 2) for name, size in sorted(sizes.items())}


def machine() -> str:
    return f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
