"""A column looks like an aggregate over an entity's whole history, future labels included.

An honest trait of an entity can explain its true rate, but never the luck in its few labels.
So once such a trait is accounted for, entities' mean labels must still scatter at least as
much as the labels within them imply: the F ratio of a one-way analysis of variance is 1 or
more. A column that was computed from those labels pushes it far below.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Floats, Ints
from tabverdict.audit.checks.keys import FEWEST_ENTITIES, FEWEST_PAIRS, Key, repeated_keys
from tabverdict.audit.findings import Finding, Severity, leak_remedy
from tabverdict.audit.sample import Study, Subject
from tabverdict.split.columns import entity_codes

LOW_RATIO = 0.6
STANDARD_ERRORS = 4.5
# In entities of more rows than this, a row's own label hardly moves the mean.
HARMFUL_SIZE = 100


@dataclass(frozen=True)
class Histories:
    """The whole development history of each entity that the sample meets."""

    rows: Ints
    """For each entity, one of its rows in the sample."""
    sizes: Floats
    means: Floats
    """[outcomes, entities]"""
    scatters: Floats
    """[outcomes, entities]: sums of squares about the means."""


def whole_history_aggregate(study: Study) -> Iterator[Finding]:
    numbers = [subject for subject in study.features if subject.column.type == "number"]
    reported = set()
    for key in repeated_keys(study) if numbers else []:
        histories = None
        for subject in numbers:
            if subject is key.subject or subject.name in reported:
                continue
            if key.fixes(subject):
                histories = histories or _histories(study, key)
                found = _own_labels(histories, subject) or _row_count(histories, key, subject)
            else:
                found = _other_labels(study, key, subject)
            if found is not None:
                reported.add(subject.name)
                yield Finding(
                    code="whole_history_aggregate",
                    severity=found[0],
                    columns=[subject.name],
                    message=f"Within each {key.subject.name!r}, {subject.name!r} {found[1]}.",
                    remedy="Compute it from earlier rows only. "
                    + leak_remedy("whole_history_aggregate", subject.name),
                )


def _histories(study: Study, key: Key) -> Histories:
    codes = entity_codes(study.development(key.subject.name))
    met, rows = np.unique(codes[study.rows], return_index=True)
    sizes = np.bincount(codes)[met].astype(np.float64)
    target = study.whole_target
    regression = study.schema.task.kind == "regression"
    outcomes = [target - target.mean()] if regression else [target == i for i in study.classes]
    sums = np.array([np.bincount(codes, outcome)[met] for outcome in outcomes])
    squares = np.array([np.bincount(codes, np.square(outcome))[met] for outcome in outcomes])
    return Histories(rows, sizes, sums / sizes, squares - np.square(sums) / sizes)


def _own_labels(histories: Histories, subject: Subject) -> tuple[Severity, str] | None:
    values = subject.numbers[histories.rows]
    usable = ~np.isnan(values) & (histories.sizes > 1)
    values, sizes = values[usable], histories.sizes[usable]
    if len(values) < FEWEST_ENTITIES or np.ptp(values) == 0:
        return None
    values = (values - values.mean()) / values.std()
    # One winner in each race also gives a low ratio, but without any column's help.
    plain = np.column_stack([np.ones(len(sizes)), 1 / sizes])
    informed = np.column_stack([plain, values, values / sizes])
    for means, scatters in zip(histories.means, histories.scatters, strict=True):
        within = scatters[usable].sum() / (sizes - 1).sum()
        if within <= 1e-9 * means[usable].var():
            continue
        before, after = (_between(d, means[usable], sizes) / within for d in (plain, informed))
        # A rare class, or a few wild values, leave fewer entities that count as evidence.
        spread = np.maximum(scatters[usable] / (sizes - 1), 0)
        evidence = min(len(sizes) - informed.shape[1], spread.sum() ** 2 / np.square(spread).sum())
        # Wilson and Hilferty: the cube root of a variance estimate is close to normal.
        surprise = (1 - 2 / (9 * evidence) - np.cbrt(after)) / np.sqrt(2 / (9 * evidence))
        if after < LOW_RATIO * min(before, 1) and before > LOW_RATIO and surprise > STANDARD_ERRORS:
            return "block" if np.median(sizes) <= HARMFUL_SIZE else "warn", (
                f"is constant, and tracks that group's own labels {1 / max(after, 1e-3):,.0f} "
                "times more closely than chance allows anything known beforehand to"
            )
    return None


def _between(design: Floats, means: Floats, sizes: Floats) -> float:
    weighted, aim = design * np.sqrt(sizes)[:, None], means * np.sqrt(sizes)
    residuals = aim - weighted @ np.linalg.lstsq(weighted, aim, rcond=None)[0]
    return float(np.square(residuals).sum() / (len(means) - design.shape[1]))


def _row_count(histories: Histories, key: Key, subject: Subject) -> tuple[Severity, str] | None:
    values, sizes = subject.numbers[histories.rows], histories.sizes
    counts_rows = (
        key.named
        and np.mean(values >= sizes) > 0.99
        and 0 < np.nanstd(values) < np.inf
        and np.nansum(values) <= 2.5 * sizes.sum()
        and sizes.std() > 0
        and np.corrcoef(np.nan_to_num(values), sizes)[0, 1] > 0.85
    )
    return ("warn", "matches the number of its rows, later ones included") if counts_rows else None


def _other_labels(study: Study, key: Key, subject: Subject) -> tuple[Severity, str] | None:
    """A mean over an entity's *other* rows is lower exactly where the row's own label is higher."""
    steps = np.sign(subject.numbers[key.second] - subject.numbers[key.first])
    for outcome in study.outcomes:
        expected = np.sign(outcome[key.first] - outcome[key.second])
        moved = expected != 0
        if moved.sum() < FEWEST_PAIRS or np.mean(steps[moved] == expected[moved]) < 0.99:
            continue
        known = ~subject.missing
        overall = np.corrcoef(subject.numbers[known], outcome[known])[0, 1]
        if np.mean(steps == expected) >= 0.99 and overall > -0.3:
            return "block", (
                "falls exactly when the row's own label rises, as a mean over the group's other "
                "rows does, later ones included"
            )
    return None
