"""One text for each value, whichever format it came in."""

import json
import re
import unicodedata
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd

from tabverdict.table.cell_errors import Unreadable

# These cannot be numbers or times. In a category they may be real, like Namibia's NA.
BLANKS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?", "-", "."}
)
TRUTHS = {"true": 1.0, "false": 0.0}
EXACT_INT = 2**53
"""From here on, a float cannot hold every whole number."""
MAX_CELL_CHARACTERS = 1_000_000
TOO_LONG = f"longer than the limit of {MAX_CELL_CHARACTERS:,} characters"
_PADDING = " \t\r\n\0"
_UNUSUAL_SPACES = {0xA0: " ", 0x2009: " ", 0x202F: " ", 0x3000: " ", 0x200B: "", 0xFEFF: ""}
_WHOLE_WITH_POINT = re.compile(r"(-?[0-9]+)\.0+")


def spell(cell: object) -> str:
    """The text that a CSV file would hold for this value: empty when it is missing."""
    if isinstance(cell, str):
        return str.__str__(cell)
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, int | np.integer):
        # Decimal has no limit on the digits that it prints.
        return str(Decimal(int(cell)))
    if isinstance(cell, float | np.floating | Decimal):
        number = float(cell)
        if number != number:
            return ""
        exact = isinstance(cell, Decimal) or abs(number) < EXACT_INT
        whole = exact and number.is_integer() and int(cell) == cell
        return str(int(cell)) if whole else repr(number)
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return spell(cell.astype(f"{cell.dtype.kind}8[us]").item())
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        return spell(cell.total_seconds())
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, np.ndarray):
        return spell(cell.tolist())
    if isinstance(cell, list | tuple | dict):
        return json.dumps(cell, ensure_ascii=False, default=spell)
    return str(cell)


def tidy(text: str) -> str:
    """Text without the padding and the Unicode variety that saving and pasting add."""
    if len(text) > MAX_CELL_CHARACTERS:
        raise Unreadable(TOO_LONG)
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise Unreadable("not valid Unicode") from None
        text = unicodedata.normalize("NFC", text.translate(_UNUSUAL_SPACES))
    return text.strip(_PADDING)


def token(cell: object) -> str:
    """A short value in its one spelling: `1`, `1.0` and `'1'` are all "1"."""
    text = tidy(cell if type(cell) is str else spell(cell))
    last = text[-1:]
    if last == "'" and text[0] == "'" and len(text) > 1:
        text = text.strip("' ")
        last = text[-1:]
    if last == "0" and (whole := _WHOLE_WITH_POINT.fullmatch(text)):
        return whole[1]
    if last in "eE" and text.lower() in ("true", "false"):
        return text.lower()
    return text
