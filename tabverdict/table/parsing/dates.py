"""Read a date or time as people write it, into seconds since 1970 UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from tabverdict.table.cell_errors import Unreadable

NOT_A_TIME = "not a date or time; write it as 2024-01-31 or 2024-01-31T14:30:00"
UNCLEAR_ORDER = (
    "day and month could be either way round; write it as 2024-01-31, or set read.date_order to "
    "dmy or mdy"
)
POSIX_LAST_YEAR = 2068

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:$|[T ])")
_NUMERAL = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_WRITTEN = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,\ ]{1,2}
    (?P<second>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?
    (?:[-/.,\ ]{1,2}(?P<third>\d{1,4}))?
    (?:(?:t|,?\ {1,2}|:)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:\.\d{1,9})?))?
       \ ?(?P<half>[ap]m)?
       \ ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?""",
    re.VERBOSE | re.ASCII,
)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def utc_time(seconds: float) -> datetime:
    """On Windows, `datetime.fromtimestamp` fails before 1970."""
    return _EPOCH + timedelta(seconds=seconds)


def read_time(
    text: str, order: str | None, zone: tzinfo, last_year: int = POSIX_LAST_YEAR
) -> float:
    """A time with no offset of its own is in `zone`."""
    try:
        moment = _moment(text, order, last_year)
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    except Unreadable:
        raise
    except (ValueError, OverflowError):
        raise Unreadable(NOT_A_TIME) from None


def assemble_time(parts: Sequence[str], zone: tzinfo, last_year: int = POSIX_LAST_YEAR) -> float:
    """From a year and a month (a number or a name), and perhaps a day and an hour."""
    try:
        year, month, *rest = (MONTHS.get(part.lower()) or int(part) for part in parts)
        day, hour = [*rest, *(1, 0)[len(rest) :]]
        return datetime(_full_year(year, last_year), month, day, hour, tzinfo=zone).timestamp()
    except (ValueError, OverflowError):
        raise Unreadable("its parts do not make a date") from None


def proven_order(text: str) -> str | None:
    """dmy for 31/01/2024, mdy for 01/31/2024, and None where the text proves neither."""
    match = _WRITTEN.fullmatch(text.lower())
    if not match or not match["third"] or not _needs_order(match["first"], match["second"]):
        return None
    first, second = int(match["first"]), int(match["second"])
    return "dmy" if second <= 12 < first <= 31 else "mdy" if first <= 12 < second <= 31 else None


def _moment(text: str, order: str | None, last_year: int) -> datetime:
    if _ISO.match(text):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass  # The date is ISO's but the rest is not, as in "2024-01-31 2:30 PM".
    if _NUMERAL.fullmatch(text):
        return _from_number(float(text))
    match = _WRITTEN.fullmatch(text.lower())
    if not match:
        raise Unreadable(NOT_A_TIME)
    year, month, day = _calendar_day(match, order, last_year)
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    zone = UTC if match["utc"] else None
    if match["sign"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        zone = timezone(-offset if match["sign"] == "-" else offset)
    start = datetime(year, month, day, hour, int(match["minute"] or 0), tzinfo=zone)
    return start + timedelta(seconds=float(match["seconds"] or 0))


def _from_number(number: float) -> datetime:
    """The usual numeric forms lie in ranges that do not overlap."""
    if 10_000 <= number < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    if 1900_00_00 <= number < 2200_00_00 and number.is_integer():
        return datetime.fromisoformat(str(int(number)))
    if 1e8 <= number < 1e10:
        return utc_time(number)
    if 1e12 <= number < 1e13:
        return utc_time(number / 1000)
    raise Unreadable(NOT_A_TIME)


def _calendar_day(match: re.Match[str], order: str | None, last_year: int) -> tuple[int, int, int]:
    first, second, third = match["first"], match["second"], match["third"]
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third or "1"
        if not third and len(second) < 2:
            raise Unreadable(NOT_A_TIME)
    elif not third:
        year, month, day = second, first, "1"
        if len(year) != 4:
            raise Unreadable(NOT_A_TIME)
    elif len(third) not in (2, 4):
        raise Unreadable(NOT_A_TIME)
    elif _needs_order(first, second):
        day_first = _day_comes_first(match[0], int(first), int(second), order)
        year, month, day = (third, second, first) if day_first else (third, first, second)
    else:
        year, month, day = (third, second, first) if first.isdigit() else (third, first, second)
    return (
        _full_year(int(year), last_year) if len(year) == 2 else int(year),
        MONTHS.get(month) or int(month),
        int(day),
    )


def _needs_order(first: str, second: str) -> bool:
    return first.isdigit() and second.isdigit() and len(first) <= 2


def _day_comes_first(text: str, first: int, second: int, order: str | None) -> bool:
    proven = proven_order(text)
    if proven and order and proven != order:
        raise Unreadable(f"its order is {proven}, but read.date_order is {order}")
    if not (proven or order) and first != second:
        possible = 1 <= first <= 12 and 1 <= second <= 12
        raise Unreadable(UNCLEAR_ORDER if possible else NOT_A_TIME)
    return (proven or order) == "dmy"


def _full_year(year: int, last_year: int) -> int:
    """Two digits name one of the hundred years that end with `last_year`."""
    return year if year >= 100 else last_year - (last_year - year) % 100
