"""The history table at prediction: read it, check that it is recent enough, and look rows up."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from tabverdict.arrays import Floats, Ints
from tabverdict.errors import InputError
from tabverdict.runtime.card import Card
from tabverdict.runtime.feeds import NUMBERS, Feeds, input_layout
from tabverdict.table.cell_errors import CellError, merged, setting_remedy, summary
from tabverdict.table.durations import DAY, HOUR, duration_text
from tabverdict.table.history import HistorySpec, Past, with_features
from tabverdict.table.load import open_table, raw_batches, read_batches
from tabverdict.table.names import raw_names
from tabverdict.table.overrides import read_options
from tabverdict.table.parsing.coerce import coerce_table, frame_table
from tabverdict.table.raw import Batch
from tabverdict.table.schema import ReadOptions

SETTING_PREFIX = "history."
LAST_DATE = 253_402_214_400
"""9999-12-31. Time zones know no later year, and a placeholder plus a horizon would be one."""


def absent_history(card: Card, remedy: str) -> InputError:
    assert card.history
    return InputError(
        f"The model {card.name} needs history: a table of earlier rows with the columns "
        f"{', '.join(map(repr, raw_names(card.history.columns)))}. {remedy}"
    )


def row_namer(batch: Batch, source: object) -> Callable[[int], str]:
    return lambda position: f"Row {batch.rows[position]} of {source}"


def table_options(card: Card, settings: Sequence[str]) -> tuple[ReadOptions, ReadOptions]:
    """For the scored table and for the history. `--set history.KEY` is for the latter alone."""
    shared = [x for x in settings if not x.startswith(SETTING_PREFIX)]
    own = [x.replace(SETTING_PREFIX, "read.", 1) for x in settings if x not in shared]
    return read_options(card.read, shared), read_options(card.read, shared + own)


class History:
    """A typed history table, prepared for one model's features. Safe to share between threads."""

    def __init__(self, card: Card, typed: pa.Table, source: object = "The history") -> None:
        assert card.history
        self.spec: HistorySpec = card.history
        self._past = Past(self.spec, typed)
        if not len(self._past.times):
            raise InputError(f"{source} has no row with a {self.spec.time!r}, so it is no history.")
        self.rows, self.start = len(typed), float(self._past.times[0])
        self.end = self._labelled_end(typed, card.target.column, source)
        """The latest time that the history is complete for."""
        self._is_date = self.spec.columns[self.spec.time].type == "time"
        # A day is an hour longer when the clocks go back.
        is_long = self._is_date and self.spec.max_age >= DAY
        self._slack = HOUR if is_long else self.spec.max_age * 1e-9
        read, inputs = input_layout(card.row_columns), input_layout(card.columns)
        self._key_positions = {
            name: (feed := column.handler.feed, read[feed].index(name))
            for name, column in self.spec.row_columns.items()
        }
        # In each input, the columns that are read come first, and only numbers have others.
        self._read_counts = {
            feed: sum(name not in self.spec.features for name in names)
            for feed, names in inputs.items()
        }

    @classmethod
    def from_file(cls, card: Card, path: Path | None, options: ReadOptions) -> Self | None:
        """None for a model that has no history features."""
        if card.history is None:
            return None
        if path is None:
            raise absent_history(card, "Add --history TABLE.")
        columns, names = card.history.columns, raw_names(card.history.columns)
        source = open_table(path, options, names, card.target.column, columns)
        parts, errors = [], list[CellError]()
        for batch in read_batches(raw_batches(source, names, path), columns, options, card.target):
            parts.append(batch.typed)
            errors = merged(errors + batch.errors)
        if errors:
            remedy = setting_remedy(errors, setting="--set history.{}={}")
            raise InputError(summary(path, errors, remedy or "Fix or empty those cells."))
        if not parts:
            raise InputError(f"{path} has no rows, so it is no history.")
        return cls(card, pa.concat_tables(parts), path)

    @classmethod
    def from_frame(cls, card: Card, frame: pd.DataFrame, options: ReadOptions) -> Self | None:
        if card.history is None:
            return None
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"history takes a pandas DataFrame, not a {type(frame).__name__}.")
        columns = card.history.columns
        raw = frame_table(frame, columns, "The history")
        return cls(card, coerce_table(raw, columns, options, "the history", card.target))

    def complete_table(
        self, typed: pa.Table, row_name: Callable[[int], str], latest: Floats | None = None
    ) -> pa.Table:
        """Adds the history features. `row_name` names the row at a position, for an error.

        `latest` is the last time that each row may know, where that is before the history's end.
        """
        times = typed[self.spec.time].to_numpy()
        if len(refused := self.refused(times)):
            more = f" ({len(refused) - 1:,} more like it follow.)" if len(refused) > 1 else ""
            raise InputError(f"{row_name(refused[0])} {self.refusal(times[refused[0]])}{more}")
        latest = np.full(len(times), self.end) if latest is None else latest
        return with_features(typed, self._past.features(typed, latest))

    def complete_feeds(self, read: Feeds) -> Feeds:
        """The graph's inputs, from `card.row_columns` of rows that are not `refused`."""
        keys = {name: read[feed][:, at] for name, (feed, at) in self._key_positions.items()}
        found = self._past.features(keys, np.full(len(keys[self.spec.time]), self.end))
        feeds = {feed: read[feed][:, :count] for feed, count in self._read_counts.items()}
        return feeds | {NUMBERS: np.column_stack([feeds[NUMBERS], *found.values()])}

    def times(self, read: Feeds) -> Floats:
        feed, position = self._key_positions[self.spec.time]
        return read[feed][:, position]

    def refused(self, times: Floats) -> Ints:
        """The positions of the rows that have no time, or for which the history is too old."""
        # Within the history, a pause such as a weekend is no fault if training had one as long.
        limit = self.spec.max_age
        limits = np.where(times > self.end, limit, max(limit, self.spec.longest_pause))
        return np.flatnonzero(np.isnan(times) | (self._ages(times) > limits + self._slack))

    def refusal(self, time: float) -> str:
        """Completes "Row 7 ...", for a time that is `refused`."""
        if np.isnan(time):
            return f"has no {self.spec.time!r}, so its past cannot be found. Give its time."
        known = self.time_text(time - self._ages(np.array([time]))[0])
        ending = "history ends" if self.end == self._past.times[-1] else "history's labels end"
        if time <= self.end:
            ending = "history has a hole that starts"
        limit = duration_text(self.spec.max_age, self._is_date)
        limit = limit if isinstance(limit, str) else f"{limit:.10g}"
        if self.spec.horizon is None:
            reason = f"A model without a horizon needs history that is at most {limit} old"
            remedy = "Give a history that runs up to the rows scored; it may include them"
        else:
            reason = f"That is too old for the horizon of {limit}"
            remedy = "Give a newer history, or train with a longer horizon"
        place = f"is at {self.time_text(time)}, and the {ending} at {known}"
        return f"{place}. {reason}. {remedy}."

    def time_text(self, time: float) -> str:
        if not self._is_date:
            return f"{time:.15g}"
        column = self.spec.columns[self.spec.time]
        moment = pd.Timestamp(np.datetime64(round(min(time, LAST_DATE)), "s"), tz="UTC").tz_convert(
            column.zone or "UTC"
        )
        return str(moment.tz_localize(None)).removesuffix(" 00:00:00")

    def _ages(self, times: Floats) -> Floats:
        return times - self._past.origins(times, np.full(len(times), self.end))

    def _labelled_end(self, typed: pa.Table, target: str, source: object) -> float:
        """Final rows whose labels are overdue, such as planned weeks, do not make it newer."""
        times = self._past.times
        if target not in self.spec.columns:
            return float(times[-1])
        dated = typed[self.spec.time].to_numpy()
        labelled = dated[~np.isnan(dated) & ~np.isnan(typed[target].to_numpy())]
        if not len(labelled):
            raise InputError(f"{source} has no value of {target!r}. History needs the labels.")
        blank = times[times > labelled.max()]
        return float(times[times < blank[0] + self.spec.gap][-1] if len(blank) else times[-1])
