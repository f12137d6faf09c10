"""Lengths of time: `8w` for a column of dates, or a plain number in a number column's own unit."""

import re
from typing import Annotated

from pydantic import AfterValidator

SECONDS = {"s": 1, "min": 60, "h": 3_600, "d": 86_400, "w": 604_800}
HOUR, DAY, WEEK = SECONDS["h"], SECONDS["d"], SECONDS["w"]
YEAR = 365.25 * DAY
_PATTERN = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(SECONDS)})")


def _is_a_duration(value: str | float) -> str | float:
    if not (_PATTERN.fullmatch(value) if isinstance(value, str) else value >= 0):
        raise ValueError(f"give a duration such as 30d, in one of {', '.join(SECONDS)}")
    return value


Duration = Annotated[str | float, AfterValidator(_is_a_duration)]


def length(duration: str | float) -> float:
    """In seconds, or in the time column's own unit when that is a plain number."""
    if match := _PATTERN.fullmatch(str(duration)):
        return float(match[1]) * SECONDS[match[2]]
    return float(duration)


def duration_text(size: float, is_date: bool) -> str | float:
    """The inverse of `length`, in the largest unit that divides it."""
    if not is_date:
        return size
    unit = next((unit for unit in reversed(SECONDS) if size % SECONDS[unit] == 0), "s")
    return f"{size / SECONDS[unit]:.10g}{unit}"
