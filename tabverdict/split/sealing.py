"""Draw the test rows, such that a row or entity that has had a side keeps it."""

import hashlib
from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Array, Ints
from tabverdict.split.columns import ColumnReader
from tabverdict.split.hashing import MISSING, band_hashes, column_hashes, combine, numbered
from tabverdict.split.rule import Fold, Rule, period_starts, validation_entities
from tabverdict.split.settings import SplitSettings
from tabverdict.split.sides import DEVELOPMENT, ID_BAND, TARGET_BAND, TEST, Recall, Sides
from tabverdict.split.stratify import UNASSIGNED, stratify_in_order
from tabverdict.table.schema import Schema


@dataclass(frozen=True)
class Draw:
    """What decides the test rows. Each has a record of its own, for a return to old settings."""

    schema: Schema
    settings: SplitSettings
    time: str | None
    entity: str | None

    @property
    def file_name(self) -> str:
        time = self.time and (self.time, self.schema.columns[self.time].type)
        facts = (self.settings.seed, float(self.settings.test_share), time, self.entity)
        return f"{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}.parquet"

    def holdout(self, column: ColumnReader, rule: Rule, past: Sides) -> tuple[Fold, Sides]:
        """The development and test rows, and the record with them. Rows without a time get none."""
        start, share = None, self.settings.test_share
        if rule.times is not None:
            times = rule.times[~np.isnan(rule.times)]
            start = float(period_starts(times, np.array([1 - share]))[0])
            start = start if past.start is None else max(start, past.start)
            if rule.entities is None:
                return rule.forward(start, np.inf, seed=0), Sides(start=start)

        bands, entities = past.bands_for(self.schema), self._entities(column, len(rule))
        hashes = band_hashes(column, self.schema, past.bands or bands, len(rule))
        recall = Recall(past, hashes, entities, rule.units)
        recall.by_all_bands_but_one()
        if start is None:
            recall.by_id_or_position(entities == MISSING)
        if past.bands and past.bands != bands:
            hashes = band_hashes(column, self.schema, bands, len(rule))
        keys = self._sort_keys(hashes, entities, has_id=bool(bands[ID_BAND]))
        sides: Ints = recall.sides

        if start is None:
            shares = np.array([share, 1 - share])
            if (sides == UNASSIGNED).any():
                drawn = stratify_in_order(rule.strata, rule.units, shares, keys.argsort(), sides)
                sides = np.where(sides == UNASSIGNED, drawn, sides)
            rows = Fold(np.flatnonzero(sides == DEVELOPMENT), np.flatnonzero(sides == TEST))
        else:
            rows = _later_entities(rule, start, keys, sides)
            sides = _sides_of(rows, len(rule), rule.entities, sides)
        return rows, Sides(
            bands,
            np.concatenate([hashes, past.hashes[:, recall.departed]], axis=1),
            np.concatenate([entities, past.entities[recall.departed]]),
            np.concatenate([sides, past.sides[recall.departed]]),
            len(rule),
            start,
        )

    def record(self, column: ColumnReader, rows: Fold, count: int) -> Sides:
        """The record of a split that was drawn in another way, of a table of `count` rows."""
        start = None
        if self.time is not None:
            times = column(self.time).to_numpy()
            if self.entity is None:
                return Sides(start=float(times[rows.validation].min()))
            # The period's first rows may be of other entities, so take its earliest possible start.
            start = float(np.nextafter(times[rows.train].max() + self.settings.gap_length, np.inf))
        sides = _sides_of(rows, count, None, np.full(count, UNASSIGNED, np.int8))
        kept, bands = sides != UNASSIGNED, Sides().bands_for(self.schema)
        hashes = band_hashes(column, self.schema, bands, count)[:, kept]
        entities = self._entities(column, count)[kept]
        return Sides(bands, hashes, entities, sides[kept], len(entities), start)

    def _entities(self, column: ColumnReader, rows: int) -> Array:
        if self.entity is None:
            return np.full(rows, MISSING, np.uint64)
        return column_hashes(column, self.schema, self.entity)

    def _sort_keys(self, hashes: Array, entities: Array, has_id: bool) -> Array:
        """By content and not by position, so that even without a record few rows change sides."""
        rows = len(entities)
        cells = numbered(combine(hashes[[ID_BAND]] if has_id else hashes[:TARGET_BAND], rows))
        return combine([self.settings.seed, np.where(entities == MISSING, cells, entities)], rows)


def _later_entities(rule: Rule, start: float, keys: Array, sides: Ints) -> Fold:
    """An entity that was trained on is never tested, and one under test stays while it has rows."""
    assert rule.entities is not None
    count = int(rule.entities.max()) + 1
    key_of, side_of = np.zeros(count, np.uint64), np.full(count, UNASSIGNED, np.int8)
    key_of[rule.entities] = keys
    np.maximum.at(side_of, rule.entities, sides)
    earlier, period = rule.before(start), rule.during(start, np.inf)
    chosen = validation_entities(
        rule.entities,
        earlier,
        period,
        lambda codes: codes[key_of[codes].argsort()],
        required=side_of == TEST,
        barred=side_of == DEVELOPMENT,
    )[rule.entities]
    return Fold(np.flatnonzero(earlier & ~chosen), np.flatnonzero(period & chosen))


def _sides_of(rows: Fold, count: int, entities: Ints | None, before: Ints) -> Ints:
    """A row that is left out has its entity's side, or else the one that it had before."""
    codes = np.arange(count) if entities is None else entities
    side_of = np.full(codes.max() + 1, UNASSIGNED, np.int8)
    side_of[codes[rows.train]], side_of[codes[rows.validation]] = DEVELOPMENT, TEST
    return np.where(side_of[codes] == UNASSIGNED, before, side_of[codes])
