"""History features: what earlier rows say about a row. Training and prediction both come here.

Under a horizon, a row has an *origin*: the last time that is known when it is predicted. Windows
then end at the origin. Without a horizon, they end just before the row's own time.
"""

from collections.abc import Mapping
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from tabverdict.arrays import Array, Floats, Ints
from tabverdict.io.documents import Document
from tabverdict.table.durations import length
from tabverdict.table.schema import ColumnSpec, HistoryFeature, Schema

Columns: TypeAlias = pa.Table | Mapping[str, Array]
"""Typed values by column."""
Keys = tuple[str, ...]
Side = Literal["left", "right"]

BLOCK_ROWS = 4_096
"""Looked up together, so that they and their groups' past stay in the processor's cache."""


class HistorySpec(Document):
    """All that computing the features needs. A model's card stores it."""

    time: str
    horizon: float | None
    gap: float
    """How long the `delayed` columns take to become known."""
    delayed: list[str]
    features: dict[str, HistoryFeature]
    """Each with its `by`, and with its `of` if it reads values."""
    columns: dict[str, ColumnSpec]
    """Those of the history table."""
    longest_pause: float = 0
    """Between two successive times of the training table."""

    @classmethod
    def of(
        cls, schema: Schema, gap: float, features: Mapping[str, HistoryFeature] | None = None
    ) -> Self:
        """For the schema's features, unless others are given."""
        assert schema.time is not None
        target, resolved = schema.target.column, {}
        for name, feature in (schema.history if features is None else features).items():
            of = (feature.of or target) if feature.reads_values else None
            by = schema.series if feature.by is None else feature.by
            resolved[name] = feature.model_copy(update={"of": of, "by": by})
        read = [feature.of for feature in resolved.values() if feature.of]
        keys = [key for feature in resolved.values() for key in feature.by or []]
        columns = {name: schema.columns[name] for name in [schema.time, *keys, *read]}
        return cls(
            time=schema.time,
            horizon=None if schema.horizon is None else length(schema.horizon),
            gap=gap,
            delayed=[x for x in columns if x == target or schema.columns[x].available is False],
            features=resolved,
            columns=dict(columns),
        )

    @property
    def row_columns(self) -> dict[str, ColumnSpec]:
        """What a row needs to find its past: the time and the keys."""
        keys = (key for feature in self.features.values() for key in feature.by or [])
        return {name: self.columns[name] for name in [self.time, *keys]}

    @property
    def max_age(self) -> float:
        """How long before a row its history may end.

        Without a horizon, that is until the first window has emptied, which would read as a
        time when nothing happened. A pause that training had too is always allowed.
        """
        if self.horizon is not None:
            return self.horizon
        windows = [length(x.window) for x in self.features.values() if x.window]
        delay = min(self.gap if x.of in self.delayed else 0 for x in self.features.values())
        return max(min(windows, default=0), self.longest_pause) + delay

    def trained_on(self, times: Floats) -> Self:
        pauses = np.diff(np.unique(times[~np.isnan(times)]))
        return self.model_copy(update={"longest_pause": float(pauses.max(initial=0))})

    def description(self, name: str) -> str:
        """A feature in words, such as "mean of units over 4w by store, item"."""
        feature = self.features[name]
        if feature.stat == "lead":
            return "time since the end of the history"
        text = {
            "last": f"last value of {feature.of}",
            "count": "count of rows",
            "elapsed": "time since the last row",
        }.get(feature.stat, f"{feature.stat} of {feature.of}")
        if feature.lag > 1:
            text = f"{feature.of} {feature.lag} values back"
        if feature.window:
            text += f" over {_written(feature.window)}"
        elif feature.stat in ("mean", "sum", "count"):
            text += " so far"
        if feature.season:
            text += f" a season of {_written(feature.season)} earlier"
        return f"{text} by {', '.join(feature.by)}" if feature.by else text


class Past:
    """A history table, sorted and summed up once. Safe to share between threads."""

    def __init__(self, spec: HistorySpec, table: Columns) -> None:
        self.spec = spec
        times = _array(table[spec.time])
        self.times = np.unique(times[~np.isnan(times)])
        """The distinct ones, ascending."""
        self._groups: dict[Keys, _Groups] = {}
        self._timelines: dict[tuple[Keys, str | None], _Timeline] = {}
        features = spec.features.values()
        for keys in dict.fromkeys(tuple(feature.by or ()) for feature in features):
            groups = _Groups({key: spec.columns[key] for key in keys}, table, len(times))
            self._groups[keys] = groups
            order = _by_group_and_time(groups.own, times)
            order = order[((groups.own >= 0) & ~np.isnan(times))[order]]
            positions = _positions(groups.own[order], times[order])
            for of in {x.of for x in features if tuple(x.by or ()) == keys}:
                values = None if of is None else _array(table[of])[order]
                self._timelines[keys, of] = _Timeline(positions, groups.count, values)

    def features(self, rows: Columns, latest: Floats | None = None) -> dict[str, Floats]:
        """Each row's origin is the history's last time before its own, and not after `latest`.

        A row without a time has no past, and nor has one with a new or empty key.
        """
        times = _array(rows[self.spec.time])
        ends = times if self.spec.horizon is None else self.origins(times, latest)
        found: dict[str, Floats] = {}
        for keys, groups in self._groups.items():
            codes = np.where(np.isnan(ends), -1, groups.find(rows, len(times)))
            order = _by_group_and_time(codes, times)
            features = {k: x for k, x in self.spec.features.items() if tuple(x.by or ()) == keys}
            values = np.empty((len(features), len(times)))
            for start in range(0, len(order), BLOCK_ROWS):
                block = order[start : start + BLOCK_ROWS]
                query = _Query(self.spec, codes[block], times[block], ends[block])
                answers = [query.answer(x, self._timelines[keys, x.of]) for x in features.values()]
                # Rounding hides the last bits, which vary with how far back the history goes.
                values[:, block] = _rounded(np.array(answers))
            found |= zip(features, values, strict=True)
        return {name: found[name] for name in self.spec.features}

    def origins(self, times: Floats, latest: Floats | None = None) -> Floats:
        known = np.searchsorted(self.times, times)
        if latest is not None:
            known = np.minimum(known, np.searchsorted(self.times, latest, "right"))
        if not len(self.times):
            return np.full(len(times), np.nan)
        return np.where(np.isnan(times) | (known == 0), np.nan, self.times[known - 1])


def rolling_cutoffs(times: Floats, last_trained: float, horizon: float | None) -> Floats | None:
    """`latest` for rows after a model's training rows, if its history is renewed each horizon."""
    if horizon is None:
        return None
    return last_trained + (np.ceil((times - last_trained) / horizon) - 1) * horizon


def with_features(table: pa.Table, features: Mapping[str, Floats]) -> pa.Table:
    for name, values in features.items():
        table = table.append_column(name, pa.array(values))
    return table


def _written(duration: str | float) -> str:
    return duration if isinstance(duration, str) else f"{duration:.10g}"


def _array(values: pa.ChunkedArray | Array) -> Array:
    return values if isinstance(values, np.ndarray) else values.to_numpy()


def _rounded(values: Floats) -> Floats:
    """To 40 bits, so that a small change beside a large offset is still seen."""
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.round(mantissas * 2.0**40), exponents - 40)


class _Groups:
    """Numbers the combinations of some keys. An unknown one, or one with an empty key, is -1."""

    def __init__(self, columns: Mapping[str, ColumnSpec], table: Columns, rows: int) -> None:
        self._columns = columns
        self._indexes: list[tuple[pd.Index, pd.Index]] = []
        self.own = self.find(table, rows)
        self.count = int(self.own.max(initial=0)) + 1

    def find(self, table: Columns, rows: int) -> Ints:
        codes: Ints = np.zeros(rows, np.int64)
        for position, (name, column) in enumerate(self._columns.items()):
            cells, distinct = _factorised(table[name], column)
            is_new = position == len(self._indexes)
            if is_new:
                levels = (
                    pd.Index(distinct, dtype=distinct.dtype)
                    .dropna()
                    .unique()
                    .difference([""], sort=False)
                )
            else:
                levels, combinations = self._indexes[position]
            level = levels.get_indexer(distinct)[cells]
            combined = np.where((codes < 0) | (level < 0), -1, codes * len(levels) + level)
            if is_new:
                combinations = pd.Index(pd.unique(combined[combined >= 0]))
                self._indexes.append((levels, combinations))
            codes = combinations.get_indexer(combined)
        return codes


def _factorised(values: pa.ChunkedArray | Array, column: ColumnSpec) -> tuple[Ints, Array]:
    """Each cell's position among the values, which are in lower case unless case matters."""
    cells: Ints = np.arange(len(values))
    if not isinstance(values, np.ndarray):
        encoded = values.dictionary_encode().combine_chunks()
        cells, values = encoded.indices.to_numpy(), encoded.dictionary.to_numpy(False)
    if column.type == "category" and not column.keep_case:
        values = np.array([value.lower() for value in values], object)
    return cells, values


def _by_group_and_time(codes: Ints, times: Floats) -> Ints:
    """As `np.lexsort`, but faster: numpy sorts values faster than their indexes."""
    by_time, rows = np.argsort(times, kind="stable"), max(len(times), 1)
    return by_time[np.sort(codes[by_time] * rows + np.arange(len(times))) % rows]


def _positions(codes: Ints, times: Floats) -> Array:
    """As complex numbers, which numpy orders by the real part and then the imaginary one."""
    positions = codes.astype(complex)
    positions.imag = times
    return positions


class _Timeline:
    """One column's known values in order of group and time, with running totals in each group."""

    def __init__(self, positions: Array, groups: int, values: Floats | None) -> None:
        if values is not None and not (known := ~np.isnan(values)).all():
            positions, values = positions[known], values[known]
        self.positions = positions
        codes = positions.real.astype(np.int64)
        self.starts = np.bincount(codes + 2, minlength=groups + 2).cumsum()
        """Entry g + 1 is where group g starts."""
        differs = positions[1:] != positions[:-1]
        self.has_ties = not differs.all()
        if values is not None:
            if self.has_ties:
                # Rows of one time have no order, so sort by value to make sums independent of it.
                values = values[np.lexsort((values, np.append(0, differs.cumsum())))]
            totals = pd.Series(values).groupby(codes, sort=False).cumsum()
            self.totals = np.append(0, totals.to_numpy())
            """Entry i + 1 is the sum of the group's values up to i."""
            self.values = values


class _Query:
    """An as-of join of some rows, in order of group, to any timeline with the same keys."""

    def __init__(self, spec: HistorySpec, codes: Ints, times: Floats, ends: Floats) -> None:
        self._spec, self._codes, self._times, self._ends = spec, codes, times, ends
        self._side: Side = "left" if spec.horizon is None else "right"
        self._found: dict[tuple[int, float], Ints] = {}

    def answer(self, feature: HistoryFeature, line: _Timeline) -> Floats:
        spec = self._spec
        if feature.stat == "lead":
            return self._times - self._ends
        delay = spec.gap if feature.of in spec.delayed else 0
        first, stop = line.starts[self._codes + 1], self._back(line, delay)
        if not len(line.positions):
            return np.full(len(stop), 0.0 if feature.stat in ("count", "sum") else np.nan)
        if feature.stat == "elapsed":
            last = line.positions.imag[stop - 1]
            return np.where(stop > first, self._times - last, np.nan)
        start = first
        if feature.stat == "last":
            exists, start = stop - feature.lag >= first, np.maximum(stop - feature.lag, 0)
            stop = start + 1
            if line.has_ties:
                # Rows that share that time are averaged, since none of them is the last.
                moments = line.positions.imag[start]
                start, stop = self._at(line, moments, "left"), self._at(line, moments, "right")
            stop = np.where(exists, stop, start)
        elif feature.season and feature.window:
            season, half = length(feature.season), length(feature.window) / 2
            back = (self._times - self._ends + delay) / season
            centre = self._times - season * (
                np.ceil(back) if self._side == "right" else back // 1 + 1
            )
            start, stop = (
                np.minimum(self._at(line, centre + x, self._side), stop) for x in (-half, half)
            )
        elif feature.window:
            start = self._back(line, delay + length(feature.window))
        count = (stop - start).astype(float)
        if feature.stat == "count":
            return count
        total = np.where(
            count > 0, line.totals[stop] - np.where(start > first, line.totals[start], 0), 0
        )
        # A single value is exact, where a difference of totals is not.
        total = np.where(count == 1, line.values[stop - 1], total)
        return total if feature.stat == "sum" else total / np.where(count > 0, count, np.nan)

    def _back(self, line: _Timeline, distance: float) -> Ints:
        """`_at` this far before each row's end. Columns without blanks share their positions."""
        if (key := (id(line.positions), distance)) not in self._found:
            self._found[key] = self._at(line, self._ends - distance, self._side)
        return self._found[key]

    def _at(self, line: _Timeline, moments: Floats, side: Side) -> Ints:
        """How many of the timeline's values lie up to each moment, counting earlier groups."""
        low, high = line.starts[self._codes[0] + 1], line.starts[self._codes[-1] + 2]
        found = line.positions[low:high].searchsorted(_positions(self._codes, moments), side)
        return np.where(self._codes < 0, 0, low + found)
