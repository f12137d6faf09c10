"""What a sample of one column shows, in the terms that type inference asks about."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date
from functools import cached_property
from zoneinfo import available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Floats, Ints
from tabverdict.table.cell_errors import Unreadable
from tabverdict.table.parsing import bulk
from tabverdict.table.parsing.dates import POSIX_LAST_YEAR, proven_order, read_time, utc_time
from tabverdict.table.parsing.numerals import (
    CURRENCIES,
    SECONDS,
    clock_seconds,
    vector_elements,
    with_mark,
)
from tabverdict.table.parsing.spelling import BLANKS, MAX_CELL_CHARACTERS, spell, tidy
from tabverdict.table.raw import distinct_cells

_VALUES_READ = 500
_NESTED_READ = 100
_MISSING_TEXTS = frozenset({"?", "null", "nan", "n/a", "#n/a", "<na>", "\\n"})
MISSING_WORDS = (
    r"(?i)^\s*([+-]?inf(inity)?|unknown|unk|missing|nil|not \w+|no data|tb[acd]|--+|#[a-z/0]+[!?]"
    r"|0000-00-00( 00:00:00)?)\s*$"
)
_NINES = (-99.0, *(sign * (10.0**n - 1) for n in range(3, 10) for sign in (-1, 1)))
_UNIT = re.compile(
    rf"[-(]?([{CURRENCIES}]) ?[-(\d.].*"
    rf"|.*[\d)](?: ?([%{CURRENCIES}]|°[CF]?)| ([^\W\d_][^\s\d]{{0,9}}))"
)
_YEARS_AHEAD = 10
_FEW_AMOUNTS = 50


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
        values = bulk.numbers(self.cells, ".")
        return np.empty(0) if values is None else values[np.isfinite(values)]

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

    def missing_words(self) -> list[str]:
        return self.matching(MISSING_WORDS)

    def vector_size(self) -> int | None:
        texts = [text for text in list(self.values)[:50] if text != "[]"]
        if not texts or not all(text[0] + text[-1] == "[]" for text in texts):
            return None
        vectors = [vector_elements(text) for text in texts]
        numeric = all(
            e.lower() == "nan" or with_mark(e, ".") is not None for v in vectors for e in v
        )
        size, count = Counter(map(len, vectors)).most_common(1)[0]
        return size if numeric and count >= 0.9 * len(vectors) else None

    def unit(self) -> str | None:
        """A currency sign or a unit that most cells carry."""
        if pa.types.is_duration(self.cells.type) or self._holds_clocks():
            return SECONDS
        units: Counter[str] = Counter()
        for text in list(self.values)[:100]:
            if len(text) < 40 and (match := _UNIT.fullmatch(text)):
                units[match[1] or match[2] or match[3]] += 1
        unit, count = units.most_common(1)[0] if units else (None, 0)
        return unit if 2 * count > min(len(self.values), 100) else None

    def _holds_clocks(self) -> bool:
        """Beside 1:02:03, 59:30 would be minutes, though alone it is hours."""
        clocks = [
            x for x in self.values if (":" in x or "DT" in x) and clock_seconds(x) is not None
        ]
        return 2 * len(clocks) > len(self.values) and len({x.count(":") for x in clocks}) == 1

    def stray_nines(self) -> list[str]:
        """Runs of nines that recur far from every other value, as codes for missing do."""
        nines = np.isin(self.numbers, _NINES)
        if not nines.any() or len(np.unique(rest := self.numbers[~nines])) <= 2:
            return []
        counted = zip(*np.unique(self.numbers[nines], return_counts=True), strict=True)
        return [
            str(int(value))
            for value, count in counted
            if count > 1 and (abs(value) > 5 * np.abs(rest).max() or value < 0 <= rest.min())
        ]

    def numeric_sentinels(self) -> list[str]:
        """Infinities and -999. 999 may be a price, and so may -999 among a few refunds."""
        sentinels = [text for text in self.stray_nines() if text[0] == "-"]
        if (
            sentinels
            and self.levels <= _FEW_AMOUNTS
            and not np.isin(self.numbers[self.numbers < 0], _NINES).all()
        ):
            sentinels = []
        if pa.types.is_floating(self.cells.type):
            cells = self.cells.to_numpy(zero_copy_only=False)
            sentinels += [str(value) for value in np.unique(cells[np.isinf(cells)])]
        return sentinels

    def missing_texts(self, na_is_missing: bool) -> list[str]:
        missing = {text for text in self.texts if text.lower() in _MISSING_TEXTS} - {"Nan"}
        if na_is_missing and "NA" in self.texts and not self._looks_like_codes():
            missing.add("NA")
        return sorted(missing)

    def digits(self) -> int | None:
        lengths = {len(text) if text.isdigit() else 0 for text in self.values}
        padded = any(text[0] == "0" for text in self.values)
        return lengths.pop() if padded and len(lengths) == 1 and 1 < max(lengths) <= 100 else None

    def is_cased(self) -> bool:
        """Generated ids such as aZ3kQ use both cases as different letters."""
        generated = self.share(lambda text: " " not in text and re.search("[a-z][A-Z]", text))
        return self.levels > 100 and generated > 0.4

    def _years(self, last_year: int) -> list[int]:
        years = []
        for text in self.values:
            with suppress(Unreadable, OverflowError):
                years.append(
                    utc_time(read_time(text, proven_order(text) or "dmy", UTC, last_year)).year
                )
        return years

    @cached_property
    def century_is_unclear(self) -> bool:
        """Some two-digit years would lie well in the future."""
        pairs = zip(self._years(POSIX_LAST_YEAR), self._years(date.today().year), strict=False)
        return any(late > date.today().year + _YEARS_AHEAD and late != past for late, past in pairs)

    def last_year(self) -> int | None:
        """For times before 1969, the end of the hundred years that have them in the middle."""
        years = self._years(POSIX_LAST_YEAR)
        # Beside the year 70, 64 is 1964. Beside only 30, it could be either.
        if self.century_is_unclear and min(years) < 2000:
            years = self._years(date.today().year)
        if not years or min(years) > POSIX_LAST_YEAR - 100 or max(years) - min(years) >= 100:
            return None
        return max((min(years) + max(years)) // 2 + 50, 100)

    def zone(self) -> str | None:
        zone = getattr(self.cells.type, "tz", None)
        return zone if zone not in (None, "UTC") and zone in available_timezones() else None

    def _looks_like_codes(self) -> bool:
        """Among DE and FR, or EMEA and APAC, NA is a value like any other."""
        others = [text for text in self.values if text not in ("YES", "NO", "TRUE")]
        return bool(others) and all(re.fullmatch("[A-Z]{2,5}", text) for text in others)
