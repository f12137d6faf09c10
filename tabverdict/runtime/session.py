"""Open an ONNX graph in onnxruntime, and run it over any number of rows."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import onnxruntime
import pyarrow as pa

from tabverdict.arrays import Array
from tabverdict.cores import usable_cores
from tabverdict.runtime.feeds import Feeds, chunk_rows, chunks, pack, row_count
from tabverdict.table.schema import ColumnSpec

CHUNKS_PACKED_AT_ONCE = 16

# The variable comes too late for a program that imported onnxruntime before tabverdict.
if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
    onnxruntime.disable_telemetry_events()


def open_session(model: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Failures reach the caller as exceptions.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


class Scorer:
    """Runs a single-threaded session in bounded chunks, several chunks at a time.

    onnxruntime's own threads would leave string lookups serial, slow a single row down, and
    make the order in which trees are summed depend on the number of cores.
    """

    def __init__(
        self, session: onnxruntime.InferenceSession, columns: Mapping[str, ColumnSpec], threads: int
    ) -> None:
        self.session = session
        self.threads = threads or usable_cores()
        self.outputs = {output.name for output in session.get_outputs()}
        self._columns = columns
        self._chunk_rows = chunk_rows(columns)

    def run(self, feeds: Feeds, outputs: Sequence[str]) -> list[Array]:
        """The named outputs, for one row or more."""
        if row_count(feeds) <= self._chunk_rows:
            return self.session.run(outputs, feeds)
        score, parts = partial(self.session.run, outputs), chunks(feeds, self._chunk_rows)
        if self.threads == 1:
            return joined(list(map(score, parts)))
        with ThreadPoolExecutor(self.threads) as pool:
            return joined(list(pool.map(score, parts)))

    def over_table(self, typed: pa.Table, compute: Callable[[Feeds], list[Array]]) -> list[Array]:
        """Apply `compute` to a table that has rows, packing only a part of it at a time."""
        step = self._chunk_rows * CHUNKS_PACKED_AT_ONCE * self.threads
        parts = (typed.slice(start, step) for start in range(0, len(typed), step))
        return joined([compute(pack(part, self._columns)) for part in parts])


def joined(results: list[list[Array]]) -> list[Array]:
    """The results for all rows, from each chunk's."""
    if len(results) == 1:
        return results[0]
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]
