"""Nearly all rows with some value are of one class (a pure leaf), and they cover much of it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Bools
from tabverdict.audit.findings import Finding, Severity, leak
from tabverdict.audit.sample import AuditSample, SampledColumn

FEWEST_ROWS = 15
MOST_EXCEPTIONS = 0.02
# Exceptions must be this many times rarer than in the whole table, with add-one smoothing.
LEAST_LIFT = 25
SIZEABLE = 0.05
# A smaller share counts if it has no exception where this many were to be expected.
SIZEABLE_WITHOUT_EXCEPTION, EXCEPTIONS_EXPECTED = 0.02, 200
BLOCKING_COVERAGE, BLOCKING_EXCEPTIONS, BLOCKING_ROWS = 0.5, 0.005, 50
MASS_POINT = 0.1
SHOWN_CHARACTERS = 40


@dataclass(frozen=True)
class PureValue:
    condition: str
    label: str
    rows: int
    hits: int
    coverage: float
    filled_in: bool
    """The column departs from its blank or usual value, and does so for a minority class."""


def value_gives_class(sample: AuditSample) -> Iterator[Finding]:
    masks = _class_masks(sample)
    for column in sample.features if masks else []:
        found = list(_pure_values(column, masks))
        if not found:
            continue
        best = max(found, key=lambda each: (_blocks(sample, each), each.coverage))
        message = (
            f"Where {column.name!r} {best.condition}, {best.hits:,} of {best.rows:,} rows "
            f"have {best.label}, and they are {best.coverage:.0%} of all such rows."
        )
        severity: Severity = "block" if _blocks(sample, best) else "warn"
        yield leak("value_gives_class", severity, message, column.name)


def _blocks(sample: AuditSample, pure: PureValue) -> bool:
    # With many classes, or a zero that has a known cause, legitimate features are often this pure.
    return (
        sample.schema.task.kind == "binary"
        and pure.filled_in
        and pure.coverage >= BLOCKING_COVERAGE
        and pure.rows >= BLOCKING_ROWS
        and pure.hits >= (1 - BLOCKING_EXCEPTIONS) * pure.rows
    )


def _class_masks(sample: AuditSample) -> dict[str, Bools]:
    """Each class's rows. A regression target has two where one value, such as zero, is common."""
    name, task = sample.schema.target.column, sample.schema.task
    if task.classes:
        classes = [0, 1] if task.kind == "binary" else sample.classes
        return {f"{name} = {task.classes[i]}": sample.target == i for i in classes}
    values, counts = np.unique(sample.target, return_counts=True)
    if counts.max() < MASS_POINT * len(sample.target):
        return {}
    usual = values[counts.argmax()]
    at_usual = sample.target == usual
    return {f"{name} = {usual:g}": at_usual, f"{name} other than {usual:g}": ~at_usual}


def _pure_values(column: SampledColumn, masks: dict[str, Bools]) -> Iterator[PureValue]:
    is_text = column.spec.type == "text"
    levels = column.bins if is_text else column.levels
    sizes = np.bincount(levels)
    # A number's extremes are often pure and legitimate, so only exact values and their
    # complements count: each common value, then "not blank", then "not the usual value".
    common = np.flatnonzero(sizes >= FEWEST_ROWS)
    blank = levels[column.missing.argmax()] if column.missing.any() else None
    defaults = [level for level in dict.fromkeys([blank, sizes.argmax()]) if level is not None]
    candidates = np.concatenate([common, defaults])
    negated = np.arange(len(candidates)) >= len(common)
    rows = np.where(negated, len(levels) - sizes[candidates], sizes[candidates])

    for label, members in masks.items():
        total = np.count_nonzero(members)
        at_level = np.bincount(levels[members], minlength=len(sizes))[candidates]
        hits = np.where(negated, total - at_level, at_level)
        exceptions, coverage = rows - hits, hits / max(total, 1)
        expected = rows * (1 - total / len(levels))
        pure = (exceptions <= MOST_EXCEPTIONS * rows) & ((exceptions + 1) * LEAST_LIFT <= expected)
        sizeable = (coverage >= SIZEABLE) | (
            (coverage >= SIZEABLE_WITHOUT_EXCEPTION)
            & (exceptions == 0)
            & (expected >= EXCEPTIONS_EXPECTED)
        )
        for i in np.flatnonzero(pure & sizeable):
            yield PureValue(
                _condition(column, int(np.argmax(levels == candidates[i])), negated[i]),
                label,
                int(rows[i]),
                int(hits[i]),
                float(coverage[i]),
                filled_in=bool(negated[i] and 2 * total <= len(levels)),
            )


def _condition(column: SampledColumn, row: int, negated: bool) -> str:
    if column.missing[row] or column.spec.type == "vector":
        return "is missing" if column.missing[row] != negated else "is filled in"
    if column.spec.type == "text":
        bins, words = column.words
        if bins[row] == len(words):
            return f"has {'one' if negated else 'none'} of the words {', '.join(words)}"
        return f"{'lacks' if negated else 'has'} the word {words[bins[row]]!r}"
    value = column.values[row].as_py()
    shown = f"{value:.12g}" if column.is_numeric else repr(value[:SHOWN_CHARACTERS])
    return f"is not {shown}" if negated else f"is {shown}"
