"""A date that the table spreads over year, month and day columns, and nobody has declared."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from functools import cache

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.audit.cells import number_cells
from tabverdict.audit.findings import Finding, leak_remedy, listed
from tabverdict.audit.sample import Study, Subject
from tabverdict.table.cell_errors import Unreadable
from tabverdict.table.parsing.dates import assemble_time

PART_NAMES = (r"year", r"(?<!of.)(?<!of)month", r"(?<!week)day(?!s|.?of.?(week|year))")
DELAY_GIVES_TARGET = 0.75


def timestamp_beside_calendar(study: Study) -> Iterator[Finding]:
    """Trees learn the distance between two dates even when one of them comes in pieces."""
    times = [subject for subject in study.features if subject.column.type == "time"]
    parts = _parts(study) if times and study.schema.time is None else None
    if parts is None:
        return
    assembled = _assemble(parts)
    for subject in times:
        explained = study.explained(number_cells(subject.numbers - assembled, study.outcomes))
        if explained >= DELAY_GIVES_TARGET:
            yield Finding(
                code="timestamp_after_prediction",
                severity="block",
                columns=[subject.name],
                message=(
                    f"How far {subject.name!r} lies from the date in "
                    f"{listed([part.name for part in parts])} explains {explained:.0%} of the "
                    "target's variation."
                ),
                remedy=leak_remedy("timestamp_after_prediction", subject.name),
            )


def _parts(study: Study) -> list[Subject] | None:
    candidates = [s for s in study.features if s.is_whole or s.column.type == "category"]
    parts = []
    for pattern in PART_NAMES:
        named = [s for s in candidates if re.search(pattern, s.name, re.IGNORECASE)]
        if not named:
            return None
        parts.append(named[0])
    return parts


def _assemble(parts: list[Subject]) -> Floats:
    @cache
    def seconds(*cells: str | float) -> float:
        with suppress(Unreadable):
            return assemble_time([str(cell).removesuffix(".0") for cell in cells], UTC)
        return np.nan

    return np.array(list(map(seconds, *(part.values.to_pylist() for part in parts))))
