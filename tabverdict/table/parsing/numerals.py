"""Read a number as people write it."""

import re
import unicodedata

import pandas as pd

from tabverdict.table.cell_errors import Unreadable

NOT_A_NUMBER = "not a number"
NOT_FINITE = "not a finite number"
UNCLEAR_COMMA = (
    "the comma may mark decimals or thousands; set the decimal mark, read.decimal, to ',' or '.'"
)
UNCLEAR_POINT = (
    "the point may mark decimals or thousands; set read.decimal to '.', or read.thousands to true"
)
SECONDS = "seconds"
CURRENCIES = "$€£¥₹"

_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|[+-]?inf(?:inity)?", re.I)
# Groups of two are India's lakhs and crores.
_GROUPED = re.compile(
    r"[+-]?[1-9][0-9]{0,2}(?:([, '\u2019])(?:[0-9]{3}\1)*|,(?:[0-9]{2},)+)[0-9]{3}(?:\.[0-9]*)?"
)
_CLOCK = re.compile(r"(-?\d+ days?,? \+?|-)?(\d+):([0-5]\d)(:[0-5]\d(?:\.\d+)?)? ?([ap]m)?", re.I)
_DURATION = re.compile(r"-?\d+ days?|P\d+DT\d+H\d+M[\d.]+S")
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


def bare_number(text: str, unit: str | None) -> str:
    """Without its unit, and with an accountant's (13.25), 13.25- and $- as plain numbers."""
    sign = ""
    for _ in range(2):  # The sign may stand outside the unit or inside it.
        if not sign and text[:1] + text[-1:] == "()":
            sign, text = "-", text[1:-1].strip()
        elif not sign and len(text) > 1 and "-" in (text[0], text[-1]):
            sign, text = "-", text[1:] if text[0] == "-" else text[:-1]
        if unit and unit in CURRENCIES and sign and text.strip() == unit:
            return "0"
        if unit:
            text, unit = text.removeprefix(unit).removesuffix(unit).strip(), None
    return sign + text


def clock_seconds(text: str) -> float | None:
    """The seconds in a duration, or since midnight: 1:08:01, 2:30 PM or 3 days 01:08:01."""
    if match := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds, half = match.groups("")
        if half:
            hours = str(int(hours) % 12 + 12 * (half.lower() == "pm"))
        text = f"{days}{hours}:{minutes}{seconds or ':00'}"
    elif not _DURATION.fullmatch(text):
        return None
    try:
        return pd.Timedelta(text).total_seconds()
    except (ValueError, OverflowError):
        return None


def read_number(text: str, decimal: str | None, thousands: bool = True) -> float:
    """Where no decimal mark is set it is the point, and a comma that could be one is refused."""
    number = with_mark(text, decimal or ".")
    if number is not None and (decimal or "," not in text):
        if decimal == "," and not thousands and "." in text and _PLAIN.fullmatch(text):
            raise Unreadable(UNCLEAR_POINT)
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
