"""What a sample of one column shows, in the terms that type inference asks about."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Floats, Ints
from tabverdict.table.limits import MAX_CELL_CHARACTERS
from tabverdict.table.parsing.bulk import read_in_bulk
from tabverdict.table.parsing.cells import BLANKS
from tabverdict.table.parsing.spelling import spell, tidy
from tabverdict.table.raw import distinct_cells
from tabverdict.table.schema import Column, ReadOptions

_VALUES_READ = 500
_NESTED_READ = 100


@dataclass(frozen=True)
class Evidence:
    name: str
    cells: pa.Array
    total_rows: int

    @cached_property
    def words(self) -> list[str]:
        """The name's words in lower case: customerID gives customer and id."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name)
        return re.findall(r"[a-z]+|#", spaced.lower()) or [""]

    @cached_property
    def _counted(self) -> tuple[list[object], Ints]:
        nested = pa.types.is_nested(self.cells.type)  # Python is slow to unpack these.
        cells = self.cells.drop_null()[:_NESTED_READ] if nested else self.cells
        values, positions = distinct_cells(cells)
        return values, np.bincount(positions, minlength=len(values))

    @cached_property
    def texts(self) -> Counter[str]:
        """The commonest values and an even spread of the others, each with its count."""
        values, counts = self._counted
        chosen = np.argsort(-counts, kind="stable")
        if len(chosen) > 2 * _VALUES_READ:
            rest = chosen[_VALUES_READ:]
            chosen = np.concatenate([chosen[:_VALUES_READ], rest[:: len(rest) // _VALUES_READ]])
        texts: Counter[str] = Counter()
        for i in chosen.tolist():
            texts[tidy(spell(values[i])[:MAX_CELL_CHARACTERS]).strip("'")] += int(counts[i])
        del texts[""]
        return texts

    @cached_property
    def values(self) -> Counter[str]:
        """`texts` without the usual spellings of a missing value."""
        return Counter({text: n for text, n in self.texts.items() if text.lower() not in BLANKS})

    def share(self, test: Callable[[str], object]) -> float:
        """Of the cells behind `values`, how many pass."""
        return sum(n for text, n in self.values.items() if test(text)) / (self.values.total() or 1)

    @cached_property
    def _level_counts(self) -> Ints:
        values, counts = self._counted
        blank = [i for i in np.argsort(-counts)[:20] if spell(values[i]).strip().lower() in BLANKS]
        return np.delete(counts, blank)

    @property
    def levels(self) -> int:
        return len(self._level_counts)

    @property
    def present(self) -> int:
        return int(self._level_counts.sum())

    @property
    def repeats(self) -> float:
        """About how many other rows of the whole table share a typical row's value."""
        counts = self._level_counts.astype(float)
        pairs = (np.minimum(counts - 1, 10) * counts).sum()
        return float(pairs / max(self.present, 1) * self.total_rows / len(self.cells))

    @cached_property
    def numbers(self) -> Floats:
        """The cells that are plainly written numbers."""
        values, _ = read_in_bulk(self.cells, Column(type="number"), ReadOptions())
        return values[np.isfinite(values)]

    @property
    def all_numbers(self) -> bool:
        """Then no cell needs a closer look, which matters in a table of a thousand columns."""
        written = len(self.cells) - self.cells.null_count
        return pa.types.is_floating(self.cells.type) or len(self.numbers) == written

    def matching(self, pattern: str) -> list[str]:
        """The different text cells that match, from the whole sample."""
        if not pa.types.is_string(self.cells.type):
            return []
        hits = self.cells.filter(pc.match_substring_regex(self.cells, pattern))
        return [text.strip() for text in pc.unique(hits)[:_VALUES_READ].to_pylist()]
