"""The test rows are too like the development rows, or too unlike them. No label is read."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.audit.findings import Finding, Severity
from tabverdict.audit.sample import Study, Subject
from tabverdict.split.columns import is_missing
from tabverdict.split.duplicates import copy_codes

SHIFT_CELLS = 10
SHIFTED = 0.15
MOST_NAMED = 5


def duplicate_rows(study: Study) -> Iterator[Finding]:
    split = study.split

    def finding(severity: Severity, message: str, remedy: str) -> Finding:
        return Finding(
            code="duplicate_rows", severity=severity, columns=[], message=message, remedy=remedy
        )

    remedy = "Remove the copies from the table, unless they are separate cases."
    if split.duplicates_together:
        message = (
            f"Of the rows, {split.duplicates_together:,} match an earlier one in every column that "
            "models see. The split keeps each with its original."
        )
        yield finding("info", message, remedy)
    if split.duplicates_apart:
        message = (
            f"{split.duplicates_apart:,} rows repeat another in sets too large for one fold, so "
            "they are on both sides of the split."
        )
        yield finding("warn", message, remedy)
    if split.rule == "random" and not split.own_test_table:
        return

    def both(name: str) -> pa.ChunkedArray:
        return pa.chunked_array([*study.development(name).chunks, *study.test(name).chunks])

    rows = study.plan.rows
    copies = copy_codes(both, list(study.schema.features), rows + split.counts.test)
    if copies is None:
        return
    if in_test := np.count_nonzero(copies[rows:] < rows):
        message = (
            f"{in_test:,} of {split.counts.test:,} test rows repeat a development row in every "
            "column that models see, which flatters the test score."
        )
        yield finding("warn", message, remedy)
    in_folds = sum(np.isin(copies[f.validation], copies[f.train]).sum() for f in study.plan.folds)
    if in_folds and split.rule != "random":
        message = (
            f"{in_folds:,} held-out development rows repeat a training row in every column that "
            "models see, though the split's rule tells them apart."
        )
        yield finding("warn", message, remedy)


def entity_overlap(study: Study) -> Iterator[Finding]:
    if (name := study.split.entity) is None:
        return
    entities = study.test(name)
    known = pc.is_in(entities, pc.unique(study.development(name))).to_numpy()
    if shared := np.count_nonzero(known & ~is_missing(entities)):
        yield Finding(
            code="entity_overlap",
            severity="block",
            columns=[name],
            message=f"{shared:,} of {len(entities):,} test rows have a {name!r} seen in training.",
            remedy=(
                f"Take those rows out of one of the two tables, or give {name!r} "
                "`waive: {entity_overlap: your reason}` in data/schema.yaml."
            ),
        )


def time_overlap(study: Study) -> Iterator[Finding]:
    name, trained = study.split.time, study.plan.times
    if name is None or trained is None:
        return
    times = study.test(name).to_numpy()
    earlier = np.count_nonzero(times < trained.max())
    if near := np.count_nonzero(times <= trained.max() + study.plan.rule.gap):
        place = "earlier than" if earlier else "level with, or within split.gap of,"
        yield Finding(
            code="time_overlap",
            severity="block" if earlier else "warn",
            columns=[name],
            message=(
                f"{earlier or near:,} of {len(times):,} test rows are {place} the last row trained "
                f"on, whose {name!r} is {study.split.boundaries.train_end}."
            ),
            remedy=(
                f"Use a test table that starts after the other ends, or give {name!r} "
                "`waive: {time_overlap: your reason}` in data/schema.yaml."
            ),
        )


def feature_shift(study: Study) -> Iterator[Finding]:
    # Time moves on and held-out entities are new by design.
    by_design = {study.split.time, study.split.entity}
    if study.split.time is not None:
        by_design.update(study.schema.columns[study.split.time].parts or [])
    distances = {
        subject.name: _distance(subject, study.test_sample[subject.name])
        for subject in study.features
        if subject.column.type != "time" or study.split.time is None
        if subject.name not in by_design
    }
    independent = [len(study.rows), len(study.test_sample)]
    if study.split.entity is not None:
        independent.append(len(pc.unique(study.test(study.split.entity))))
    luck = np.sqrt(SHIFT_CELLS / min(independent))
    shifted = [name for name, distance in distances.items() if distance > SHIFTED + luck]
    shifted.sort(key=lambda name: -distances[name])
    if shifted:
        named = ", ".join(f"{name!r} ({distances[name]:.0%})" for name in shifted[:MOST_NAMED])
        more = f" and {len(shifted) - MOST_NAMED} more" * (len(shifted) > MOST_NAMED)
        yield Finding(
            code="feature_shift",
            severity="warn",
            columns=shifted,
            message=(
                f"The test rows differ from the development rows in {named}{more}: that share of "
                "them would have to change value for the two to match."
            ),
            remedy=(
                "Check that units and codes are the same in both. If the change is real, expect "
                "the test score to differ from the development score."
            ),
        )


def _distance(subject: Subject, test: pa.ChunkedArray) -> float:
    """Total variation over deciles or the commonest values, with missing as one more cell."""
    both = pa.chunked_array([*subject.values.chunks, *test.chunks])
    cells = np.zeros(len(both), np.intp)
    if subject.is_numeric and not subject.missing.all():
        ordered = np.sort(subject.numbers[~subject.missing])
        edges = np.unique(ordered[np.arange(1, SHIFT_CELLS) * len(ordered) // SHIFT_CELLS])
        edges = np.union1d(edges, np.nextafter(edges, np.inf))
        cells = np.searchsorted(edges, both.to_numpy(), side="right")
    elif subject.column.type == "category":
        commonest = np.argsort(-subject.level_sizes, kind="stable")[: 2 * SHIFT_CELLS]
        values = pc.unique(subject.values).take(commonest)
        cells = pc.index_in(both, values).fill_null(len(values)).to_numpy()
    cells = (cells + 1) * ~is_missing(both)
    ours, theirs = (
        np.bincount(side, minlength=cells.max() + 1) / len(side)
        for side in np.split(cells, [len(subject.values)])
    )
    return float(np.abs(ours - theirs).sum() / 2)
