"""The test rows are too like the development rows, or too unlike them. No label is read."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.audit.findings import Finding
from tabverdict.audit.sample import AuditSample, SampledColumn
from tabverdict.split.columns import is_missing
from tabverdict.split.duplicates import duplicate_codes

SHIFT_BINS = 10
SHIFTED = 0.15
MOST_NAMED = 5


def duplicate_rows(sample: AuditSample) -> Iterator[Finding]:
    split = sample.split
    remedy = "Remove the duplicates from the table, unless they are separate cases."
    finding = partial(Finding, code="duplicate_rows", columns=[], remedy=remedy)
    if split.duplicates_together:
        message = (
            f"Of the rows, {split.duplicates_together:,} match an earlier one in every column that "
            "models see. The split keeps each with its original."
        )
        yield finding(severity="info", message=message)
    if split.duplicates_apart:
        message = (
            f"{split.duplicates_apart:,} rows repeat another in sets too large for one fold, so "
            "they are on both sides of the split."
        )
        yield finding(severity="warn", message=message)
    if split.rule == "random" and not split.own_test_table:
        return

    def both(name: str) -> pa.ChunkedArray:
        return pa.chunked_array([*sample.development(name).chunks, *sample.test(name).chunks])

    rows = sample.plan.rows
    codes = duplicate_codes(both, list(sample.schema.features), rows + split.counts.test)
    if codes is None:
        return
    if in_test := np.count_nonzero(codes[rows:] < rows):
        message = (
            f"{in_test:,} of {split.counts.test:,} test rows repeat a development row in every "
            "column that models see, which inflates the test score."
        )
        yield finding(severity="warn", message=message)
    in_folds = sum(np.isin(codes[f.validation], codes[f.train]).sum() for f in sample.plan.folds)
    if in_folds and split.rule != "random":
        message = (
            f"{in_folds:,} validation rows repeat a training row in every column that "
            "models see, though the split's rule tells them apart."
        )
        yield finding(severity="warn", message=message)


def entity_overlap(sample: AuditSample) -> Iterator[Finding]:
    if (name := sample.split.entity) is None:
        return
    entities = sample.test(name)
    known = pc.is_in(entities, pc.unique(sample.development(name))).to_numpy()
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


def time_overlap(sample: AuditSample) -> Iterator[Finding]:
    name, trained = sample.split.time, sample.plan.times
    if name is None or trained is None:
        return
    times = sample.test(name).to_numpy()
    earlier = np.count_nonzero(times < trained.max())
    if near := np.count_nonzero(times <= trained.max() + sample.plan.rule.gap):
        place = "earlier than" if earlier else "level with, or within split.gap of,"
        yield Finding(
            code="time_overlap",
            severity="block" if earlier else "warn",
            columns=[name],
            message=(
                f"{earlier or near:,} of {len(times):,} test rows are {place} the last row trained "
                f"on, whose {name!r} is {sample.split.boundaries.train_end}."
            ),
            remedy=(
                f"Use a test table that starts after the other ends, or give {name!r} "
                "`waive: {time_overlap: your reason}` in data/schema.yaml."
            ),
        )


def feature_shift(sample: AuditSample) -> Iterator[Finding]:
    # Time moves on and held-out entities are new by design.
    by_design = {sample.split.time, sample.split.entity}
    if sample.split.time is not None:
        by_design.update(sample.schema.columns[sample.split.time].parts or [])
    distances = {
        column.name: _distance(column, sample.test_table[column.name])
        for column in sample.features
        if column.spec.type != "time" or sample.split.time is None
        if column.name not in by_design
    }
    independent = [len(sample.rows), len(sample.test_table)]
    if sample.split.entity is not None:
        independent.append(len(pc.unique(sample.test(sample.split.entity))))
    noise = np.sqrt(SHIFT_BINS / min(independent))
    shifted = [name for name, distance in distances.items() if distance > SHIFTED + noise]
    shifted.sort(key=lambda name: -distances[name])
    if shifted:
        named = ", ".join(f"{name!r} ({distances[name]:.0%})" for name in shifted[:MOST_NAMED])
        if len(shifted) > MOST_NAMED:
            named += f" and {len(shifted) - MOST_NAMED} more"
        yield Finding(
            code="feature_shift",
            severity="warn",
            columns=shifted,
            message=(
                f"The test rows' features differ from the development rows' in {named}: that "
                "share of them would have to change value for the two to match. No test label "
                "was read."
            ),
            remedy=(
                "Check that units and codes are the same in both. If the change is real, expect "
                "the test score to differ from the development score."
            ),
        )


def _distance(column: SampledColumn, test: pa.ChunkedArray) -> float:
    """Total variation distance over deciles or the commonest values, with a bin for missing."""
    both = pa.chunked_array([*column.values.chunks, *test.chunks])
    bins = np.zeros(len(both), np.intp)
    if column.is_numeric and not column.missing.all():
        ordered = np.sort(column.numbers[~column.missing])
        edges = np.unique(ordered[np.arange(1, SHIFT_BINS) * len(ordered) // SHIFT_BINS])
        edges = np.union1d(edges, np.nextafter(edges, np.inf))
        bins = np.searchsorted(edges, both.to_numpy(), side="right")
    elif column.spec.type == "category":
        commonest = np.argsort(-column.level_sizes, kind="stable")[: 2 * SHIFT_BINS]
        values = pc.unique(column.values).take(commonest)
        bins = pc.index_in(both, values).fill_null(len(values)).to_numpy()
    bins = (bins + 1) * ~is_missing(both)
    ours, theirs = (
        np.bincount(side, minlength=bins.max() + 1) / len(side)
        for side in np.split(bins, [len(column.values)])
    )
    return float(np.abs(ours - theirs).sum() / 2)
