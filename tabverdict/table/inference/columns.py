"""Decide a column's type from a sample. `init` does it once, and the schema keeps the result."""

import re
from collections.abc import Callable
from datetime import UTC

import numpy as np
import pyarrow as pa

from tabverdict.io.documents import check
from tabverdict.table.cell_errors import Unreadable
from tabverdict.table.column_types import COLUMN_TYPES, TypeName
from tabverdict.table.inference.evidence import MISSING_WORDS, Evidence
from tabverdict.table.parsing.dates import proven_order, read_time
from tabverdict.table.parsing.numerals import SECONDS, bare_number, clock_seconds, with_mark
from tabverdict.table.parsing.spelling import TRUTHS
from tabverdict.table.schema import Column, ReadOptions

# A column is numbers or times despite this share of other cells, which are then reported.
_MOST_MISMATCHES = 0.05
_FEW_LEVELS = 12
_FEWEST_ROWS_OF_AN_ID = 20
_ID_WORDS = frozenset({"id", "uid", "uuid", "guid", "key", "nbr", "#"})
_ROW_NUMBER_NAME = re.compile(r"unnamed: \d+|index|idx|row_?(id|num|number|no)?", re.IGNORECASE)
_CODE_WORDS = _ID_WORDS | {
    *("code", "sku", "ean", "upc", "isbn", "phone", "ssn", "mcc", "naics", "fips"),
    *("zip", "zipcode", "postal", "postalcode", "postcode", "pincode", "plz", "cep"),
}
_NUMBER_WORDS = frozenset({"number", "no", "num", "nr"})
_VERSION_WORDS = frozenset({"version", "ver", "firmware"})
_SERIAL_OF_1970 = 25_569
_DATE_WORDS = frozenset({"date", "datetime", "timestamp", "ts", "dt", "at"})


def infer_column(
    evidence: Evidence, options: ReadOptions, na_is_missing: bool, kind: TypeName | None = None
) -> Column:
    """`na_is_missing` says that the table's numbers use NA, so its categories probably do too."""
    kind = kind or _type(evidence, options)
    keys = {"type": kind} | COLUMN_TYPES[kind].infer_keys(evidence, na_is_missing)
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


def is_time(text: str) -> bool:
    try:
        read_time(text, proven_order(text) or "dmy", UTC)
    except Unreadable:
        return False
    return True


def _type(evidence: Evidence, options: ReadOptions) -> TypeName:
    kind = evidence.cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "time"
    if _are_versions(evidence):
        return "category"
    if evidence.all_numbers and (evidence.numbers % 1).any():
        return "time" if numbers_are_times(evidence) else "number"
    if not evidence.values:
        return "category"
    if all(text.lower() in TRUTHS for text in evidence.values):
        return "boolean"
    if evidence.vector_size():
        return "vector"
    # Many values under the other decimal mark are numbers too, and are reported as such.
    unit, marks = evidence.unit(), (evidence.levels <= _FEW_LEVELS and options.decimal) or ".,"

    def is_number(text: str) -> bool:
        if unit == SECONDS and clock_seconds(text) is not None:
            return True
        bare = bare_number(text, unit)
        return text.lower() in TRUTHS or any(with_mark(bare, mark) is not None for mark in marks)

    if _nearly_all(evidence, is_number) and not _lists_codes(evidence, is_number):
        if numbers_are_times(evidence):
            return "time"
        return "category" if _numbers_are_codes(evidence) else "number"
    if _nearly_all(evidence, lambda text: not text.isdigit() and is_time(text)):
        return "time"
    return "text" if _is_prose(evidence) else "category"


def _nearly_all(evidence: Evidence, test: Callable[[str], bool]) -> bool:
    mismatches = [
        text for text in evidence.values if not test(text) and not re.match(MISSING_WORDS, text)
    ]
    fitting = sum(map(test, evidence.values))
    if not mismatches:
        return fitting > 0
    # Among few values, "3+" after 0, 1 and 2 is one more level and not a slip.
    cells = sum(evidence.values[text] for text in mismatches)
    if fitting <= _FEW_LEVELS:
        return cells == 1 and fitting > 0 and evidence.present > 100
    # Nothing but a measurement has decimals, so it stays one however many cells say "<0.5".
    measured = evidence.share(lambda text: "." in text and test(text)) > 0.5
    return measured or cells <= max(_MOST_MISMATCHES * evidence.values.total(), 1)


def _lists_codes(evidence: Evidence, is_number: Callable[[str], bool]) -> bool:
    """Codes such as V57 and E909 among numbers show that the numbers are codes too."""
    codes = evidence.matching(r"^\s*([A-Za-z]+[-/]?\d[\w.]*|\d+[A-Z]\w*)\s*$")
    return sum(not is_number(code) for code in codes) > 1


def _numbers_are_codes(evidence: Evidence) -> bool:
    if evidence.matching(r"^\s*0\d+\s*$") or evidence.share(lambda t: re.fullmatch(r"\d{16,}", t)):
        return True
    whole = evidence.share(lambda text: re.fullmatch(r"-?\d+(\.0+)?", text)) == 1
    # A policy's number has a fixed width, and a number of children or residents does not.
    widths = set(map(len, evidence.values))
    numbered = evidence.words[-1] in _NUMBER_WORDS and len(widths) == 1 and min(widths) >= 5
    return whole and (evidence.words[-1] in _CODE_WORDS or numbered)


def _are_versions(evidence: Evidence) -> bool:
    """2.7.18 reads as a date, but dates are padded with zeros, named as dates, or many."""
    if not pa.types.is_string(evidence.cells.type) or named_as_date(evidence):
        return False
    if evidence.words[-1] in _VERSION_WORDS:
        return evidence.share(lambda text: "." in text) > 0
    if evidence.all_numbers:
        return False
    dotted = evidence.share(lambda t: re.fullmatch(r"\d+\.\d\d?\.(?!(19|20)\d\d$)\d+", t))
    padded = evidence.share(lambda t: re.fullmatch(r"(\d\d){1,2}\.\d\d\.\d\d", t))
    if dotted <= _MOST_MISMATCHES:
        return False
    return evidence.share(is_time) < 1 - _MOST_MISMATCHES or (
        padded < dotted and evidence.levels < 50
    )


def named_as_date(evidence: Evidence) -> bool:
    named = evidence.words[-1] in _DATE_WORDS or evidence.words[0] == "date"
    return named and "to" not in evidence.words  # As in spend_to_date.


def numbers_are_times(evidence: Evidence) -> bool:
    """Only the name tells epoch seconds, 20240131 or a spreadsheet's serial from an amount.

    Serials that all lie before 1970 are likelier to be days since 1960 or 1970, as SAS, Stata and
    R write them.
    """
    early = len(evidence.numbers) and evidence.numbers.max() < _SERIAL_OF_1970
    return named_as_date(evidence) and not early and evidence.share(is_time) == 1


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
