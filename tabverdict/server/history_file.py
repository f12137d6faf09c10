"""Keep the served history in step with its file, and never let go of it for a broken one."""

import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tabverdict.errors import InputError
from tabverdict.runtime.card import Card
from tabverdict.runtime.history import History, table_options
from tabverdict.server.releases import FileState
from tabverdict.table.formats.parquet_files import parquet_files

log = logging.getLogger("tabverdict")

SETTLE_SECONDS = 2.0
"""A file that has changed within this time may still be being written."""


@dataclass(eq=False)
class LoadedHistory:
    history: History
    state: list[FileState]
    stale_rows: int = 0
    """How many it has been too old for."""

    def status(self) -> dict[str, object]:
        history = self.history
        return {
            "ends": history.time_text(history.end),
            "scores_until": history.time_text(history.end + history.spec.max_age),
            "stale": self.stale_rows > 0,
            "stale_rows": self.stale_rows,
        }


class HistoryFile:
    """Prepared once for each set of features, since stable and canary may differ in theirs."""

    def __init__(self, path: Path | None, settings: Sequence[str] = ()) -> None:
        self._path, self._settings = path, settings
        self._loaded: dict[str, LoadedHistory] = {}
        self._failures: dict[str, str] = {}
        self._state = self._read_state()
        written = max((state.modified for state in self._state), default=0) / 1e9
        time.sleep(min(max(written + SETTLE_SECONDS - time.time(), 0), SETTLE_SECONDS))
        self._changed_at = time.monotonic() - SETTLE_SECONDS

    def poll(self, in_use: Iterable[LoadedHistory | None]) -> None:
        """Look at the file again, and drop what no served version needs."""
        kept = set(in_use)
        self._loaded = {key: x for key, x in self._loaded.items() if x in kept}
        if (state := self._read_state()) != self._state:
            self._state, self._changed_at, self._failures = state, time.monotonic(), {}

    def prepared(self, card: Card, problems: list[str]) -> LoadedHistory | None:
        """The newest sound history for this model. With none at all, it raises InputError."""
        if card.history is None:
            return None
        key = card.model_dump_json(include={"history", "target", "read", "columns"})
        old = self._loaded.get(key)
        if old and (old.state == self._state or not self._is_settled()):
            return old
        try:
            if key in self._failures:
                raise InputError(self._failures[key])
            self._loaded[key] = self._load(card, key, old)
        except InputError as error:
            if old is None:
                raise
            problem = f"The history was not reloaded: {error}"
            if problem not in problems:
                problems.append(problem)
        return self._loaded[key]

    def _load(self, card: Card, key: str, old: LoadedHistory | None) -> LoadedHistory:
        unsettled = InputError(f"{self._path} is being written. Wait until it is complete.")
        if not self._is_settled():
            raise unsettled
        try:
            history = History.from_file(card, self._path, table_options(card, self._settings)[1])
            assert history
            if self._read_state() != self._state:
                raise unsettled
            if old:
                self._check_complete(history, old)
        except (InputError, OSError) as error:
            first, *cells = str(error).splitlines()
            # The log must not hold the cells that the other lines quote.
            hint = " `tabverdict predict` with this --history lists them." if cells else ""
            self._failures[key] = first + hint
            raise InputError(self._failures[key]) from None
        log.info("Loaded the history up to %s", history.time_text(history.end))
        return LoadedHistory(history, self._state)

    def _check_complete(self, new: History, old: LoadedHistory) -> None:
        """A text file that was cut short still reads, so only the loss of rows can show it."""
        renamed = {x.inode for x in old.state}.isdisjoint(x.inode for x in self._state)
        if new.rows < old.history.rows and new.start <= old.history.start and not renamed:
            raise InputError(
                f"{self._path} went from {old.history.rows:,} rows to {new.rows:,}, as if cut "
                "short. If that is meant, rename a complete copy over it, or restart the server."
            )

    def _is_settled(self) -> bool:
        return time.monotonic() - self._changed_at >= SETTLE_SECONDS

    def _read_state(self) -> list[FileState]:
        with suppress(InputError, OSError):
            return list(map(FileState.of, parquet_files(self._path))) if self._path else []
        return []
