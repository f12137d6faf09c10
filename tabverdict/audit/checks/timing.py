"""Timestamps from after the prediction, and labels that had no time to mature."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from functools import cache, partial

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.audit.binning import number_bins
from tabverdict.audit.findings import Finding, Severity, leak, listed
from tabverdict.audit.sample import AuditSample, SampledColumn
from tabverdict.split.record import time_text
from tabverdict.split.rule import period_starts
from tabverdict.table.cell_errors import Unreadable
from tabverdict.table.durations import DAY, HOUR
from tabverdict.table.parsing.dates import assemble_time

LATE_SHARE = 0.005
DELAY_GIVES_TARGET = 0.3
DATE_PART_NAMES = (r"year", r"(?<!of.)(?<!of)month", r"(?<!week)day(?!s|.?of.?(week|year))")
UNDECLARED_DELAY_GIVES_TARGET = 0.75
PERIODS = 20
FEWEST_EARLIER_PERIODS = 5
# The latest rate must be under this share of the usual one, by this many standard errors.
FALLEN, STANDARD_ERRORS = 0.6, 4.0


def timestamp_after_prediction(sample: AuditSample) -> Iterator[Finding]:
    for column, delays in _later_times(sample):
        if column.name not in sample.schema.features:
            continue
        explained = sample.explained(number_bins(delays, sample.responses))
        # A due date lies ahead and is known all the same, so lateness alone does not block.
        severity: Severity = "info" if column.spec.available else "warn"
        if explained >= DELAY_GIVES_TARGET:
            severity = "warn" if column.spec.available else "block"
        message = (
            f"{column.name!r} is later than {sample.schema.time!r} on {np.mean(delays > 0):.0%} of "
            f"the rows, and the delay explains {explained:.0%} of the target's variation."
        )
        advice = "Only a planned time can be known in advance."
        yield leak("timestamp_after_prediction", severity, message, column.name, advice=advice)


def timestamp_beside_calendar(sample: AuditSample) -> Iterator[Finding]:
    """Trees learn the delay between two dates even when one is in year, month and day columns."""
    times = [column for column in sample.features if column.spec.type == "time"]
    parts = _date_parts(sample) if times and sample.schema.time is None else None
    if parts is None:
        return
    assembled = _assemble_times(parts)
    for column in times:
        explained = sample.explained(number_bins(column.numbers - assembled, sample.responses))
        if explained >= UNDECLARED_DELAY_GIVES_TARGET:
            message = (
                f"How far {column.name!r} lies from the date in "
                f"{listed([part.name for part in parts])} explains {explained:.0%} of the "
                "target's variation."
            )
            yield leak("timestamp_after_prediction", "block", message, column.name)


def _date_parts(sample: AuditSample) -> list[SampledColumn] | None:
    candidates = [s for s in sample.features if s.is_whole or s.spec.type == "category"]
    parts = []
    for pattern in DATE_PART_NAMES:
        named = [s for s in candidates if re.search(pattern, s.name, re.IGNORECASE)]
        if not named:
            return None
        parts.append(named[0])
    return parts


def _assemble_times(parts: list[SampledColumn]) -> Floats:
    @cache
    def seconds(*values: str | float) -> float:
        with suppress(Unreadable):
            return assemble_time([str(value).removesuffix(".0") for value in values], UTC)
        return np.nan

    return np.array(list(map(seconds, *(part.values.to_pylist() for part in parts))))


def immature_labels(sample: AuditSample) -> Iterator[Finding]:
    time, gap = sample.split.time, sample.plan.rule.gap
    if time is None:
        return
    finding = partial(Finding, code="immature_labels", columns=[time])
    findings = []
    if (fall := _recent_fall(sample)) is not None:
        remedy = (
            "If the outcome takes time to show, drop the rows that are too recent to have one, "
            "and set split.gap to that time."
        )
        findings.append(finding(severity="warn", message=fall, remedy=remedy))
    for column, delays in _later_times(sample):
        wait = float(np.quantile(delays[delays > 0], 0.9))
        if column.name not in sample.schema.features and wait > gap:
            days = math.ceil(wait / DAY)
            message = (
                f"{column.name!r} follows {time!r} by up to {days:,} days on nine rows in ten, "
                f"but split.gap is {sample.split.gap}: the latest labels trained on may not have "
                "been known when the held-out rows began."
            )
            remedy = f"If that is when the outcome becomes known, set split.gap to {days}d."
            findings.append(finding(severity="warn", message=message, remedy=remedy))
    test_times = sample.test(time).to_numpy()
    latest = np.fmax.reduce(test_times)
    if gap and (recent := np.count_nonzero(test_times > latest - gap)):
        message = (
            f"{recent:,} test rows lie within split.gap ({sample.split.gap}) of the table's latest "
            "time, so their labels are complete only if it was extracted later than that."
        )
        remedy = "Drop the rows whose outcome was still open."
        findings.append(finding(severity="info", message=message, remedy=remedy))
    if not gap and not findings:
        message = "split.gap is 0, which assumes that a row's label is known at once."
        remedy = "If labels take time to mature, set split.gap to that time, such as 30d."
        findings.append(finding(severity="info", message=message, remedy=remedy))
    yield from findings


def _later_times(sample: AuditSample) -> Iterator[tuple[SampledColumn, Floats]]:
    """Time columns that often lie after the row's own time, each with that delay in seconds."""
    now = sample.columns.get(sample.schema.time or "")
    if now is None or now.spec.type != "time":
        return
    # A row that is dated to the day may have been predicted at any hour of it.
    by_day = np.diff(np.unique(now.numbers[~now.missing])).min(initial=DAY) >= DAY - HOUR
    for column in sample.columns.values():
        if column.spec.type == "time" and column is not now:
            delays = column.numbers - now.numbers
            if by_day:
                delays = np.where((delays > 0) & (delays < DAY - HOUR), 0, delays)
            if np.mean(delays > 0) >= LATE_SHARE:
                yield column, delays


def _recent_fall(sample: AuditSample) -> str | None:
    """An outcome that takes time to show is rarer in the latest rows than it ever was before."""
    times, target, task = sample.plan.times, sample.whole_target, sample.schema.task
    assert times is not None
    starts = period_starts(times, np.arange(1, PERIODS) / PERIODS)
    periods = np.searchsorted(starts, times, side="right")
    sizes = np.bincount(periods)
    earlier = len(sizes) * 3 // 4
    if earlier < FEWEST_EARLIER_PERIODS or (sample.is_regression and target.min() < 0):
        return None
    name = sample.schema.target.column
    responses = {f"The mean of {name!r}": target}
    if task.classes:
        classes = sample.classes[1:] if task.kind == "multiclass" else [int(target.mean() <= 0.5)]
        responses = {f"The share of {name} = {task.classes[i]}": target == i for i in classes}
    for what, response in responses.items():
        rates = np.bincount(periods, response) / sizes
        usual, error = np.median(rates[:earlier]), np.std(response) / np.sqrt(sizes[-1])
        lowest = min(FALLEN * usual, usual - STANDARD_ERRORS * error, rates[:earlier].min())
        if rates[-1] < lowest:
            is_date = sample.schema.columns[sample.split.time or ""].type == "time"
            return (
                f"{what} is {rates[-1]:.3g} from {time_text(starts[-1], is_date)} on, against "
                f"{usual:.3g} earlier, as if the latest outcomes had not yet come in."
            )
    return None
