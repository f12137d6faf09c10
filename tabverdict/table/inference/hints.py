"""What the cells suggest but cannot prove, such as columns that a split should follow."""

import re
from collections.abc import Mapping

from tabverdict.table.inference.columns import is_time, named_as_date
from tabverdict.table.inference.evidence import Evidence
from tabverdict.table.schema import Column

_ENTITY_WORD = re.compile(
    "id|nbr|#|number|no|customer|user|client|patient|subject|account|member|person|household"
    "|device|store|shop|site|school|ticket|session|group"
)
_FEWEST_ENTITIES = 30
_SERIAL_OF_2000, _SERIAL_OF_2040 = 36_526, 51_136
_HINTS = 3


def likely_times(evidence: Mapping[str, Evidence], columns: Mapping[str, Column]) -> list[str]:
    """Values for --time: year, month and day columns together, and then dates."""

    def ending_in(*endings: list[str]) -> dict[tuple[str, ...], str]:
        return {
            tuple(seen.words[: -len(ending)]): name
            for name, seen in evidence.items()
            for ending in endings
            if seen.words[-len(ending) :] == ending
        }

    years, months = ending_in(["year"], ["yr"]), ending_in(["month"], ["mnth"])
    days = ending_in(["day"], ["day", "of", "month"])
    spread = [
        ",".join(part[stem] for part in (years, months, days) if stem in part)
        for stem, year in years.items()
        if stem in months and all(len(text) == 4 for text in evidence[year].values)
    ]
    dates = [n for n, column in columns.items() if column.type == "time" and evidence[n].levels > 2]
    return (spread + dates)[:_HINTS]


def likely_serials(evidence: Mapping[str, Evidence], columns: Mapping[str, Column]) -> list[str]:
    """Numbers that may be dates which a spreadsheet saved without their format."""
    return [
        name
        for name, seen in evidence.items()
        if columns[name].type == "number"
        and columns[name].role == "feature"
        and len(seen.numbers)
        and (
            _SERIAL_OF_2000 <= seen.numbers.min() < seen.numbers.max() < _SERIAL_OF_2040
            or (named_as_date(seen) and seen.share(is_time) == 1)
        )
    ][:_HINTS]


def likely_missing(
    evidence: Mapping[str, Evidence], columns: Mapping[str, Column]
) -> dict[str, list[str]]:
    """Values for `missing`, in columns where a number such as 999 may be a code."""
    return {
        name: list(dict.fromkeys([*column.missing, *nines]))
        for name, seen in evidence.items()
        if (column := columns[name]).type == "number"
        and column.role in ("feature", "target")
        and not set(nines := seen.stray_nines()) <= set(column.missing)
    }


def likely_entities(evidence: Mapping[str, Evidence], columns: Mapping[str, Column]) -> list[str]:
    """Columns that are named like an identity and whose values recur, most varied first."""
    names = [
        name
        for name, seen in evidence.items()
        # A number named by several words measures something, as months_as_customer does.
        if (
            columns[name].type == "category"
            or (columns[name].type == "number" and len(seen.words) == 1)
        )
        and columns[name].role == "feature"
        and _ENTITY_WORD.fullmatch(seen.words[-1])
        and seen.levels >= _FEWEST_ENTITIES
        and seen.repeats > 0.1
    ]
    return sorted(names, key=lambda name: -evidence[name].levels)[:_HINTS]


def assembled_name(parts: list[str], taken: Mapping[str, object]) -> str:
    """arrival_date for arrival_date_year and its kin, and otherwise date."""
    stem = re.match(r".+(?=[ _.-])", parts[0])
    name = stem[0] if stem and all(part.startswith(stem[0]) for part in parts) else "date"
    while name in taken:
        name += "_assembled"
    return name
