"""The record of which side, development or test, each row and entity has been on."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Array, Bools, Ints
from tabverdict.io.parquet import read_table, write_table
from tabverdict.split.hashing import MISSING, combine, numbered, positions
from tabverdict.split.stratify import UNASSIGNED
from tabverdict.table.schema import Schema

TEST, DEVELOPMENT = 0, 1
BANDS = 8
ID_BAND, TARGET_BAND = 0, BANDS - 1


@dataclass(frozen=True)
class Sides:
    """One entry for each row of the last table, in its order, and then for rows that have left.

    A row is stored as one hash for each band of columns, as in locality-sensitive hashing, so
    that the other bands still find it after an edit to one.
    """

    bands: list[list[str]] = field(default_factory=list)
    hashes: Array = field(default_factory=lambda: np.zeros((BANDS, 0), np.uint32))
    entities: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    sides: Ints = field(default_factory=lambda: np.zeros(0, np.int8))
    last_rows: int = 0
    start: float | None = None
    """Of the test period, under a time split."""

    def save(self, path: Path) -> None:
        columns = {f"band{number}": band for number, band in enumerate(self.hashes)}
        columns |= {"entity": self.entities, "side": self.sides}
        facts = {"bands": self.bands, "last_rows": self.last_rows, "start": self.start}
        write_table(path, pa.table(columns, metadata={"sides": json.dumps(facts)}))

    @classmethod
    def load(cls, path: Path) -> "Sides":
        table = read_table(path)
        *hashes, entities, sides = (values.to_numpy() for values in table.columns)
        facts = json.loads(table.schema.metadata[b"sides"])
        return cls(hashes=np.stack(hashes), entities=entities, sides=sides, **facts)

    def bands_for(self, schema: Schema) -> list[list[str]]:
        """Columns that were added later share one band, and so leave the others as they were."""
        bands = [list(band) for band in self.bands]
        if not bands:
            ids = [x for x, column in schema.columns.items() if column.role == "id"]
            ids = [name for name in ids if name != schema.entity]
            rest = sorted(schema.columns.keys() - {*ids, schema.target.column})
            spread = [rest[number :: BANDS - 2] for number in range(BANDS - 2)]
            return [ids, *spread, [schema.target.column]]
        added = schema.columns.keys() - {name for band in bands for name in band}
        min(bands[ID_BAND + 1 : TARGET_BAND], key=len).extend(sorted(added))
        return bands


class Recall:
    """Find a table's rows in the record, by ever weaker evidence. An entry finds one row at most.

    A wrong match takes a new row for one that has left, and so gives it a side at random.
    """

    def __init__(self, past: Sides, hashes: Array, entities: Array, units: Ints | None) -> None:
        self.past, self.hashes, self.units = past, hashes, units
        self.sides = np.full(len(entities), UNASSIGNED, np.int8)
        self.rows, self.entries = np.arange(len(entities)), np.arange(len(past.sides))
        """Those that are still unmatched."""
        self._match(range(BANDS))
        self.departed = self.entries
        """Entries that no row equals. They are kept, since their rows may return."""
        entry = positions(entities, past.entities)
        known = (entry >= 0) & (entities != MISSING)
        self.sides[known] = past.sides[entry[known]]
        self._keep(self.sides[self.rows] == UNASSIGNED)

    def by_all_bands_but_one(self) -> None:
        """After corrected cells or labels, renumbered ids, or a column that is read otherwise."""
        if len(self.rows) and len(self.entries):
            choices = [[x for x in range(BANDS) if x != left_out] for left_out in range(BANDS)]
            for bands in sorted(choices, key=self._share_found, reverse=True):
                self._match(bands)
        self._follow_units()

    def by_id_or_position(self, eligible: Bools) -> None:
        """Give up the most changed band, one after another. Without any, rows pair off in order."""
        self._keep(eligible[self.rows])
        if self.past.bands and self.past.bands[ID_BAND]:
            self._match([ID_BAND])
        self.entries = self.entries[self.entries < self.past.last_rows]
        if len(self.rows) and len(self.entries):
            bands = sorted(range(BANDS), key=lambda band: self._share_found([band]))
            for dropped in range(1, BANDS + 1):
                self._match(bands[dropped:])
        self._follow_units()

    def _keys(self, bands: Iterable[int]) -> tuple[Array, Array]:
        return (
            combine((self.hashes[x, self.rows] for x in bands), len(self.rows)),
            combine((self.past.hashes[x, self.entries] for x in bands), len(self.entries)),
        )

    def _share_found(self, bands: list[int]) -> float:
        rows, entries = self._keys(bands)
        return float(np.mean(positions(entries, rows) >= 0))

    def _match(self, bands: Iterable[int]) -> None:
        if len(self.rows) and len(self.entries):
            entry = positions(*map(numbered, self._keys(bands)))
            found = entry >= 0
            self.sides[self.rows[found]] = self.past.sides[self.entries[entry[found]]]
            self.entries = np.delete(self.entries, entry[found])
            self._keep(~found)

    def _follow_units(self) -> None:
        """A new row joins its entity, or the row that it duplicates."""
        if self.units is not None:
            known = self.sides != UNASSIGNED
            of_unit = np.full(self.units.max() + 1, UNASSIGNED, np.int8)
            np.maximum.at(of_unit, self.units[known], self.sides[known])
            self.sides = np.where(known, self.sides, of_unit[self.units])
            self._keep(self.sides[self.rows] == UNASSIGNED)

    def _keep(self, rows: Bools) -> None:
        self.rows = self.rows[rows]
