"""Timestamps from after the prediction, and labels that had no time to mature."""

import math
from collections.abc import Iterator

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.audit.cells import number_cells
from tabverdict.audit.findings import Finding, Severity, leak_remedy
from tabverdict.audit.sample import Study, Subject
from tabverdict.split.record import time_text
from tabverdict.split.rule import period_starts

DAY = 86_400
LATE_SHARE = 0.005
DELAY_GIVES_TARGET = 0.3
PERIODS = 20
FEWEST_EARLIER_PERIODS = 5
# The latest rate must be under this share of the usual one, by this many standard errors.
FALLEN, STANDARD_ERRORS = 0.6, 4.0


def timestamp_after_prediction(study: Study) -> Iterator[Finding]:
    for subject, delays in _later_times(study):
        if subject.name not in study.schema.features:
            continue
        explained = study.explained(number_cells(delays, study.outcomes))
        # A due date lies ahead and is known all the same, so lateness alone does not block.
        severity: Severity = "info" if subject.column.available else "warn"
        if explained >= DELAY_GIVES_TARGET:
            severity = "warn" if subject.column.available else "block"
        yield Finding(
            code="timestamp_after_prediction",
            severity=severity,
            columns=[subject.name],
            message=(
                f"{subject.name!r} is later than {study.schema.time!r} on "
                f"{np.mean(delays > 0):.0%} of the rows, and the delay explains {explained:.0%} "
                "of the target's variation."
            ),
            remedy="Only a planned time can be known in advance. "
            + leak_remedy("timestamp_after_prediction", subject.name),
        )


def immature_labels(study: Study) -> Iterator[Finding]:
    time, gap = study.split.time, study.plan.rule.gap
    if time is None:
        return

    def finding(severity: Severity, message: str, remedy: str) -> Finding:
        return Finding(
            code="immature_labels",
            severity=severity,
            columns=[time],
            message=message,
            remedy=remedy,
        )

    findings = []
    if (fall := _recent_fall(study)) is not None:
        remedy = (
            "If the outcome takes time to show, drop the rows that are too recent to have one, "
            "and set split.gap to that time."
        )
        findings.append(finding("warn", fall, remedy))
    for subject, delays in _later_times(study):
        wait = float(np.quantile(delays[delays > 0], 0.9))
        if subject.name not in study.schema.features and wait > gap:
            days = math.ceil(wait / DAY)
            message = (
                f"{subject.name!r} follows {time!r} by up to {days:,} days on nine rows in ten, "
                f"but split.gap is {study.split.gap}: the latest labels trained on may not have "
                "been known when the held-out rows began."
            )
            remedy = f"If that is when the outcome becomes known, set split.gap to {days}d."
            findings.append(finding("warn", message, remedy))
    test_times = study.test(time).to_numpy()
    latest = np.fmax.reduce(test_times)
    if gap and (recent := np.count_nonzero(test_times > latest - gap)):
        message = (
            f"{recent:,} test rows lie within split.gap ({study.split.gap}) of the table's latest "
            "time, so their labels are complete only if it was extracted later than that."
        )
        findings.append(finding("info", message, "Drop the rows whose outcome was still open."))
    if not gap and not findings:
        message = "split.gap is 0, which assumes that a row's label is known at once."
        remedy = "If labels take time to mature, set split.gap to that time, such as 30d."
        findings.append(finding("info", message, remedy))
    yield from findings


def _later_times(study: Study) -> Iterator[tuple[Subject, Floats]]:
    """Time columns that often lie after the row's own time, each with that delay in seconds."""
    now = study.subjects.get(study.schema.time or "")
    if now is None or now.column.type != "time":
        return
    # A row that is dated to the day may have been predicted at any hour of it.
    by_day = np.diff(np.unique(now.numbers[~now.missing])).min(initial=DAY) >= DAY - 3_600
    for subject in study.subjects.values():
        if subject.column.type == "time" and subject is not now:
            delays = subject.numbers - now.numbers
            if by_day:
                delays = np.where((delays > 0) & (delays < DAY - 3_600), 0, delays)
            if np.mean(delays > 0) >= LATE_SHARE:
                yield subject, delays


def _recent_fall(study: Study) -> str | None:
    """An outcome that takes time to show is rarer in the latest rows than it ever was before."""
    times, target, task = study.plan.times, study.whole_target, study.schema.task
    assert times is not None
    starts = period_starts(times, np.arange(1, PERIODS) / PERIODS)
    periods = np.searchsorted(starts, times, side="right")
    sizes = np.bincount(periods)
    earlier = len(sizes) * 3 // 4
    if earlier < FEWEST_EARLIER_PERIODS or (task.kind == "regression" and target.min() < 0):
        return None
    name = study.schema.target.column
    outcomes = {f"The mean of {name!r}": target}
    if task.kind != "regression":
        classes = study.classes[1:] if task.kind == "multiclass" else [int(target.mean() <= 0.5)]
        outcomes = {f"The share of {name} = {task.classes[i]}": target == i for i in classes}
    for what, outcome in outcomes.items():
        rates = np.bincount(periods, outcome) / sizes
        usual, error = np.median(rates[:earlier]), np.std(outcome) / np.sqrt(sizes[-1])
        lowest = min(FALLEN * usual, usual - STANDARD_ERRORS * error, rates[:earlier].min())
        if rates[-1] < lowest:
            is_date = study.schema.columns[study.split.time or ""].type == "time"
            return (
                f"{what} is {rates[-1]:.3g} from {time_text(starts[-1], is_date)} on, against "
                f"{usual:.3g} earlier, as if the latest outcomes had not yet come in."
            )
    return None
