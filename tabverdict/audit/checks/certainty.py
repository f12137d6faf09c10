"""A column's value is near-certain for a sizeable part of one class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Bools
from tabverdict.audit.findings import Finding, leak_remedy
from tabverdict.audit.sample import Study, Subject

FEWEST_ROWS = 15
MOST_EXCEPTIONS = 0.02
# Exceptions must be this many times rarer than in the whole table, with one added for luck.
SURPRISE = 25
SIZEABLE = 0.05
# A smaller part counts if it has no exception where this many were to be expected.
SIZEABLE_WITHOUT_EXCEPTION, EXCEPTIONS_EXPECTED = 0.02, 200
BLOCKING_COVERAGE, BLOCKING_EXCEPTIONS, BLOCKING_ROWS = 0.5, 0.005, 50
MASS_POINT = 0.1
SHOWN_CHARACTERS = 40


@dataclass(frozen=True)
class Certainty:
    condition: str
    outcome: str
    rows: int
    hits: int
    coverage: float
    filled_in: bool
    """The column departs from its blank or usual value, and does so for a minority class."""


def value_gives_class(study: Study) -> Iterator[Finding]:
    outcomes = _outcomes(study)
    for subject in study.features if outcomes else []:
        found = list(_certainties(subject, outcomes))
        if not found:
            continue
        best = max(found, key=lambda each: (_blocks(study, each), each.coverage))
        yield Finding(
            code="value_gives_class",
            severity="block" if _blocks(study, best) else "warn",
            columns=[subject.name],
            message=(
                f"Where {subject.name!r} {best.condition}, {best.hits:,} of {best.rows:,} rows "
                f"have {best.outcome}, and they are {best.coverage:.0%} of all such rows."
            ),
            remedy=leak_remedy("value_gives_class", subject.name),
        )


def _blocks(study: Study, certainty: Certainty) -> bool:
    # With many classes, or a zero that has a known cause, honest traits are often this clean.
    return (
        study.schema.task.kind == "binary"
        and certainty.filled_in
        and certainty.coverage >= BLOCKING_COVERAGE
        and certainty.rows >= BLOCKING_ROWS
        and certainty.hits >= (1 - BLOCKING_EXCEPTIONS) * certainty.rows
    )


def _outcomes(study: Study) -> dict[str, Bools]:
    """The classes. A number has two where one value, such as zero, is common."""
    name, task = study.schema.target.column, study.schema.task
    if task.kind != "regression":
        classes = [0, 1] if task.kind == "binary" else study.classes
        return {f"{name} = {task.classes[i]}": study.target == i for i in classes}
    values, counts = np.unique(study.target, return_counts=True)
    if counts.max() < MASS_POINT * len(study.target):
        return {}
    usual = values[counts.argmax()]
    at_usual = study.target == usual
    return {f"{name} = {usual:g}": at_usual, f"{name} other than {usual:g}": ~at_usual}


def _certainties(subject: Subject, outcomes: dict[str, Bools]) -> Iterator[Certainty]:
    is_text = subject.column.type == "text"
    levels = subject.cells if is_text else subject.levels
    sizes = np.bincount(levels)
    # A number's extremes are often certain and honest, so only exact values and their
    # complements count: each common value, then "not blank", then "not the usual value".
    common = np.flatnonzero(sizes >= FEWEST_ROWS)
    blank = levels[subject.missing.argmax()] if subject.missing.any() else None
    defaults = [level for level in dict.fromkeys([blank, sizes.argmax()]) if level is not None]
    candidates = np.concatenate([common, defaults])
    negated = np.arange(len(candidates)) >= len(common)
    rows = np.where(negated, len(levels) - sizes[candidates], sizes[candidates])

    for outcome, members in outcomes.items():
        total = np.count_nonzero(members)
        at_level = np.bincount(levels[members], minlength=len(sizes))[candidates]
        hits = np.where(negated, total - at_level, at_level)
        exceptions, coverage = rows - hits, hits / max(total, 1)
        expected = rows * (1 - total / len(levels))
        certain = (exceptions <= MOST_EXCEPTIONS * rows) & ((exceptions + 1) * SURPRISE <= expected)
        sizeable = (coverage >= SIZEABLE) | (
            (coverage >= SIZEABLE_WITHOUT_EXCEPTION)
            & (exceptions == 0)
            & (expected >= EXCEPTIONS_EXPECTED)
        )
        for i in np.flatnonzero(certain & sizeable):
            yield Certainty(
                _condition(subject, int(np.argmax(levels == candidates[i])), negated[i]),
                outcome,
                int(rows[i]),
                int(hits[i]),
                float(coverage[i]),
                filled_in=bool(negated[i] and 2 * total <= len(levels)),
            )


def _condition(subject: Subject, row: int, negated: bool) -> str:
    if subject.missing[row] or subject.column.type == "vector":
        return "is missing" if subject.missing[row] != negated else "is filled in"
    if subject.column.type == "text":
        cells, words = subject.words
        if cells[row] == len(words):
            return f"has {'one' if negated else 'none'} of the words {', '.join(words)}"
        return f"{'lacks' if negated else 'has'} the word {words[cells[row]]!r}"
    value = subject.values[row].as_py()
    shown = f"{value:.12g}" if subject.is_numeric else repr(value[:SHOWN_CHARACTERS])
    return f"is not {shown}" if negated else f"is {shown}"
