"""Decide a column's type from a sample. `init` does it once, and the schema keeps the result."""

import re
from collections import Counter
from collections.abc import Callable
from datetime import UTC
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pyarrow as pa

from tabverdict.io.documents import check
from tabverdict.table.faults import Unreadable
from tabverdict.table.inference.evidence import Evidence
from tabverdict.table.parsing.cells import TRUTHS, vector_elements
from tabverdict.table.parsing.dates import proven_order, read_time
from tabverdict.table.parsing.numerals import with_mark, without_unit
from tabverdict.table.schema import Column, ColumnType, ReadOptions

Keys = dict[str, Any]

# A column is numbers or times despite this share of other cells, which are then reported.
_MOST_STRAYS = 0.05
_FEW_LEVELS = 12
_FEWEST_ROWS_OF_AN_ID = 20
_ID_WORDS = frozenset({"id", "uid", "uuid", "guid", "key", "nbr", "#"})
_ROW_NUMBER_NAME = re.compile(r"unnamed: \d+|index|idx|row_?(id|num|number|no)?", re.IGNORECASE)
_CODE_WORDS = _ID_WORDS | {"code", "zip", "zipcode", "postcode", "sku"}
_DATE_WORDS = frozenset({"date", "datetime", "timestamp", "ts", "dt", "at"})
_MISSING_TEXTS = frozenset({"?", "null", "nan", "n/a", "#n/a", "<na>", "\\n"})
_MISSING_WORDS = (
    r"(?i)^\s*([+-]?inf(inity)?|unknown|unk|missing|nil|not \w+|no data|tb[acd]|--+|#[a-z/0]+[!?]"
    r"|0000-00-00( 00:00:00)?)\s*$"
)
_NINES = (-99.0, *(sign * (10.0**n - 1) for n in range(3, 10) for sign in (-1, 1)))
_UNIT = re.compile(r"-?([$€£¥₹]) ?[-\d.].*|.*\d(?: ?([%$€£¥₹]|°[CF]?)| ([^\W\d_][^\s\d]{0,9}))")


def infer_column(
    evidence: Evidence, options: ReadOptions, na_is_missing: bool, kind: ColumnType | None = None
) -> Column:
    """`na_is_missing` says that the table's numbers use NA, so its categories probably do too."""
    kind = kind or _type(evidence, options)
    keys: Keys = {"type": kind}
    if kind == "number" and evidence.all_numbers:
        keys["missing"] = _numeric_sentinels(evidence)
    elif kind == "number":
        sentinels = evidence.matching(_MISSING_WORDS) + _numeric_sentinels(evidence)
        keys |= {"unit": _unit(evidence), "missing": sentinels}
    elif kind == "time":
        keys |= {"zone": _zone(evidence), "missing": evidence.matching(_MISSING_WORDS)}
    elif kind == "vector":
        keys["size"] = _vector_size(evidence) or 1
    elif kind in ("category", "text"):
        keys["missing"] = _missing_texts(evidence, na_is_missing)
    if kind == "category":
        keys |= {"digits": _digits(evidence), "keep_case": _case_matters(evidence)}
    return check(Column, keys, f"The column {evidence.name!r}")


def is_row_id(evidence: Evidence, column: Column) -> bool:
    """A value that names its row says nothing about any other row."""
    named = evidence.words[-1] in _ID_WORDS or _ROW_NUMBER_NAME.fullmatch(evidence.name)
    if column.type not in ("number", "category"):
        return False
    if column.type == "number" and (not len(evidence.numbers) or (evidence.numbers % 1).any()):
        return False
    if evidence.repeats > 0.1 or evidence.present < (1 if named else _FEWEST_ROWS_OF_AN_ID):
        return False
    if column.type == "category":
        return True
    numbers = evidence.numbers
    counts_rows = (
        len(numbers) == len(evidence.cells) and np.ptp(numbers) < 1.1 * evidence.total_rows
    )
    return bool(named or counts_rows)


def _looks_like_codes(evidence: Evidence) -> bool:
    """Among DE and FR, or EMEA and APAC, NA is a value like any other."""
    others = [text for text in evidence.values if text not in ("YES", "NO", "TRUE")]
    return bool(others) and all(re.fullmatch("[A-Z]{2,5}", text) for text in others)


def is_time(text: str) -> bool:
    try:
        read_time(text, proven_order(text) or "dmy", UTC)
    except Unreadable:
        return False
    return True


def _type(evidence: Evidence, options: ReadOptions) -> ColumnType:
    kind = evidence.cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "time"
    if evidence.all_numbers and (evidence.numbers % 1).any():
        return "time" if numbers_are_times(evidence) else "number"
    if not evidence.values:
        return "category"
    if all(text.lower() in TRUTHS for text in evidence.values):
        return "boolean"
    if _vector_size(evidence):
        return "vector"
    # Many values under the other decimal mark are numbers too, and are reported as such.
    unit, marks = _unit(evidence), (evidence.levels <= _FEW_LEVELS and options.decimal) or ".,"

    def is_number(text: str) -> bool:
        bare = without_unit(text, unit)
        return text.lower() in TRUTHS or any(with_mark(bare, mark) is not None for mark in marks)

    if _nearly_all(evidence, is_number) and not _lists_codes(evidence, is_number):
        if numbers_are_times(evidence):
            return "time"
        return "category" if _numbers_are_codes(evidence) else "number"
    if _nearly_all(evidence, lambda text: not text.isdigit() and is_time(text)):
        return "time"
    return "text" if _is_prose(evidence) else "category"


def _nearly_all(evidence: Evidence, test: Callable[[str], bool]) -> bool:
    strays = [
        text for text in evidence.values if not test(text) and not re.match(_MISSING_WORDS, text)
    ]
    fitting = sum(map(test, evidence.values))
    if not strays:
        return fitting > 0
    # Among few values, "3+" after 0, 1 and 2 is one more level and not a slip.
    cells = sum(evidence.values[text] for text in strays)
    if fitting <= _FEW_LEVELS:
        return cells == 1 and fitting > 0 and evidence.present > 100
    # Nothing but a measurement has decimals, so it stays one however many cells say "<0.5".
    measured = evidence.share(lambda text: "." in text and test(text)) > 0.5
    return measured or cells <= max(_MOST_STRAYS * evidence.values.total(), 1)


def _lists_codes(evidence: Evidence, is_number: Callable[[str], bool]) -> bool:
    """Codes such as V57 and E909 among numbers show that the numbers are codes too."""
    codes = evidence.matching(r"^\s*([A-Za-z]+[-/]?\d[\w.]*|\d+[A-Z]\w*)\s*$")
    return sum(not is_number(code) for code in codes) > 1


def _numbers_are_codes(evidence: Evidence) -> bool:
    if evidence.matching(r"^\s*0\d+\s*$") or evidence.share(lambda t: re.fullmatch(r"\d{16,}", t)):
        return True
    whole = evidence.share(lambda text: re.fullmatch(r"-?\d+(\.0+)?", text)) == 1
    return whole and evidence.words[-1] in _CODE_WORDS


def numbers_are_times(evidence: Evidence) -> bool:
    """Only the name tells epoch seconds, 20240131 or a spreadsheet's serial from an amount."""
    named = evidence.words[-1] in _DATE_WORDS or evidence.words[0] == "date"
    named &= "to" not in evidence.words  # As in spend_to_date.
    return named and evidence.share(is_time) == 1


def _is_prose(evidence: Evidence) -> bool:
    def words(text: str) -> float:
        # Chinese, Japanese and Thai are written without spaces.
        unspaced = re.findall("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]", text)
        return len(text.split()) + len(unspaced) / 3

    length = np.average([words(t) for t in evidence.values], weights=[*evidence.values.values()])
    variety = evidence.levels / max(evidence.present, 1)
    if length >= 6:
        return evidence.levels > 100 or variety > 0.1
    return bool(length >= 1.8 and evidence.levels >= 20 and variety > 0.4)


def _vector_size(evidence: Evidence) -> int | None:
    texts = [text for text in list(evidence.values)[:50] if text != "[]"]
    if not texts or not all(text[0] + text[-1] == "[]" for text in texts):
        return None
    vectors = [vector_elements(text) for text in texts]
    numeric = all(e.lower() == "nan" or with_mark(e, ".") is not None for v in vectors for e in v)
    size, count = Counter(map(len, vectors)).most_common(1)[0]
    return size if numeric and count >= 0.9 * len(vectors) else None


def _unit(evidence: Evidence) -> str | None:
    """A currency sign or a unit that most cells carry."""
    units: Counter[str] = Counter()
    for text in list(evidence.values)[:100]:
        if len(text) < 40 and (match := _UNIT.fullmatch(text)):
            units[match[1] or match[2] or match[3]] += 1
    unit, count = units.most_common(1)[0] if units else (None, 0)
    return unit if 2 * count > min(len(evidence.values), 100) else None


def _numeric_sentinels(evidence: Evidence) -> list[str]:
    """Runs of nines that recur far from every other value, and infinities."""
    numbers = evidence.numbers
    nines = np.isin(numbers, _NINES)
    sentinels = []
    if nines.any() and len(np.unique(rest := numbers[~nines])) > 2:
        for value, count in zip(*np.unique(numbers[nines], return_counts=True), strict=True):
            apart = abs(value) > 5 * np.abs(rest).max() or value < 0 <= rest.min()
            if count > 1 and apart:
                sentinels.append(str(int(value)))
    if pa.types.is_floating(evidence.cells.type):
        cells = evidence.cells.to_numpy(zero_copy_only=False)
        sentinels += [str(value) for value in np.unique(cells[np.isinf(cells)])]
    return sentinels


def _missing_texts(evidence: Evidence, na_is_missing: bool) -> list[str]:
    missing = {text for text in evidence.texts if text.lower() in _MISSING_TEXTS} - {"Nan"}
    if na_is_missing and "NA" in evidence.texts and not _looks_like_codes(evidence):
        missing.add("NA")
    return sorted(missing)


def _digits(evidence: Evidence) -> int | None:
    lengths = {len(text) if text.isdigit() else 0 for text in evidence.values}
    padded = any(text[0] == "0" for text in evidence.values)
    return lengths.pop() if padded and len(lengths) == 1 and 1 < max(lengths) <= 100 else None


def _case_matters(evidence: Evidence) -> bool:
    """Generated ids such as aZ3kQ use both cases as different letters."""
    generated = evidence.share(lambda text: " " not in text and re.search("[a-z][A-Z]", text))
    return evidence.levels > 100 and generated > 0.4


def _zone(evidence: Evidence) -> str | None:
    zone = getattr(evidence.cells.type, "tz", None)
    return zone if zone not in (None, "UTC") and zone in available_timezones() else None
