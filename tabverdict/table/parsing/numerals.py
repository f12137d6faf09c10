"""Read a number as people write it."""

import re
import unicodedata

from tabverdict.table.cell_errors import Unreadable

NOT_A_NUMBER = "not a number"
NOT_FINITE = "not a finite number"
UNCLEAR_COMMA = (
    "the comma may mark decimals or thousands; set the decimal mark, read.decimal, to ',' or '.'"
)

_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|[+-]?inf(?:inity)?", re.I)
# Groups of two are India's lakhs and crores.
_GROUPED = re.compile(
    r"[+-]?[1-9][0-9]{0,2}(?:([, '\u2019])(?:[0-9]{3}\1)*|,(?:[0-9]{2},)+)[0-9]{3}(?:\.[0-9]*)?"
)
_SEPARATORS = str.maketrans("", "", ", '\u2019")
_SWAP_MARKS = str.maketrans(".,", ",.")


def with_mark(text: str, decimal: str) -> float | None:
    """The number that `text` is under this decimal mark, if it is one."""
    if not text.isascii():
        # Full-width digits and the typographic minus. A superscript is not a digit.
        text = re.sub("[\uff01-\uff5e]", lambda m: unicodedata.normalize("NFKC", m[0]), text)
        text = text.replace("\u2212", "-")
    if decimal == ",":
        text = text.translate(_SWAP_MARKS)
    if _PLAIN.fullmatch(text):
        return float(text)
    if _GROUPED.fullmatch(text):
        return float(text.translate(_SEPARATORS))
    return None


def without_unit(text: str, unit: str | None) -> str:
    if unit is None:
        return text
    sign = "-" if text.startswith("-") else ""
    return sign + text.removeprefix(sign).removeprefix(unit).removesuffix(unit).strip()


def read_number(text: str, decimal: str | None) -> float:
    """Where no decimal mark is set it is the point, and a comma that could be one is refused."""
    number = with_mark(text, decimal or ".")
    if number is not None and (decimal or "," not in text):
        return number
    other = "." if decimal == "," else ","
    if with_mark(text, other) is None:
        if number is None:
            raise Unreadable(NOT_A_NUMBER)
        return number
    if decimal is None:
        raise Unreadable(UNCLEAR_COMMA)
    raise Unreadable(f"its decimal mark is {other!r}, but read.decimal is {decimal!r}")


def vector_elements(text: str) -> list[str]:
    """The elements of `[1, 2]` as JSON writes it, or of `[1 2]` as numpy prints it."""
    return text.strip("[]{}()").replace(",", " ").replace("null", "nan").split()
