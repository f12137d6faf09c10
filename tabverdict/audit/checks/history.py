"""A column looks like an aggregate over an entity's whole history, future labels included.

A legitimate feature can explain an entity's true rate, but never the noise in its few labels.
So once the feature is accounted for, entities' mean labels must still scatter at least as
much as the labels within them imply: the F ratio of a one-way analysis of variance is 1 or
more. A column that was computed from those labels pushes it far below.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Floats, Ints
from tabverdict.audit.checks.keys import FEWEST_ENTITIES, FEWEST_PAIRS, Key, repeated_keys
from tabverdict.audit.findings import Finding, Severity, leak
from tabverdict.audit.sample import AuditSample, SampledColumn
from tabverdict.split.columns import entity_codes

LOW_RATIO = 0.6
STANDARD_ERRORS = 4.5
# In entities of more rows than this, a row's own label hardly moves the mean.
HARMFUL_SIZE = 100


@dataclass(frozen=True)
class Histories:
    """The whole development history of each entity that occurs in the sample."""

    rows: Ints
    """For each entity, one of its rows in the sample."""
    sizes: Floats
    means: Floats
    """[outcomes, entities]"""
    within_squares: Floats
    """[outcomes, entities]: sums of squares about the means."""


def whole_history_aggregate(sample: AuditSample) -> Iterator[Finding]:
    numbers = [column for column in sample.features if column.spec.type == "number"]
    reported = set()
    for key in repeated_keys(sample) if numbers else []:
        histories = None
        for column in numbers:
            if column is key.column or column.name in reported:
                continue
            if key.determines(column):
                histories = histories or _histories(sample, key)
                found = _group_mean(histories, column) or _row_count(histories, key, column)
            else:
                found = _leave_one_out_mean(sample, key, column)
            if found is not None:
                reported.add(column.name)
                severity, evidence = found
                message = f"Within each {key.column.name!r}, {column.name!r} {evidence}."
                advice = (
                    "Compute it from earlier rows only: with a `time`, an entry under `history` "
                    f"with `by: [{key.column.name}]` does that, and `tabverdict init --series` "
                    "proposes some."
                )
                yield leak("whole_history_aggregate", severity, message, column.name, advice=advice)


def _histories(sample: AuditSample, key: Key) -> Histories:
    codes = entity_codes(sample.development(key.column.name))
    sampled, rows = np.unique(codes[sample.rows], return_index=True)
    sizes = np.bincount(codes)[sampled].astype(np.float64)
    target = sample.whole_target
    regression = sample.is_regression
    responses = [target - target.mean()] if regression else [target == i for i in sample.classes]
    sums = np.array([np.bincount(codes, response)[sampled] for response in responses])
    squares = np.array([np.bincount(codes, np.square(response))[sampled] for response in responses])
    return Histories(rows, sizes, sums / sizes, squares - np.square(sums) / sizes)


def _group_mean(histories: Histories, column: SampledColumn) -> tuple[Severity, str] | None:
    values = column.numbers[histories.rows]
    usable = ~np.isnan(values) & (histories.sizes > 1)
    values, sizes = values[usable], histories.sizes[usable]
    if len(values) < FEWEST_ENTITIES or np.ptp(values) == 0:
        return None
    values = (values - values.mean()) / values.std()
    # One winner in each race also gives a low ratio, but without any column's help.
    plain = np.column_stack([np.ones(len(sizes)), 1 / sizes])
    informed = np.column_stack([plain, values, values / sizes])
    for means, within_squares in zip(histories.means, histories.within_squares, strict=True):
        within = within_squares[usable].sum() / (sizes - 1).sum()
        if within <= 1e-9 * means[usable].var():
            continue
        before, after = (_mean_square(d, means[usable], sizes) / within for d in (plain, informed))
        # A rare class, or a few wild values, leave fewer entities that count as evidence.
        spread = np.maximum(within_squares[usable] / (sizes - 1), 0)
        evidence = min(len(sizes) - informed.shape[1], spread.sum() ** 2 / np.square(spread).sum())
        # Wilson and Hilferty: the cube root of a variance estimate is close to normal.
        z_score = (1 - 2 / (9 * evidence) - np.cbrt(after)) / np.sqrt(2 / (9 * evidence))
        if after < LOW_RATIO * min(before, 1) and before > LOW_RATIO and z_score > STANDARD_ERRORS:
            return "block" if np.median(sizes) <= HARMFUL_SIZE else "warn", (
                f"is constant, and tracks that group's own labels {1 / max(after, 1e-3):,.0f} "
                "times more closely than chance allows anything known beforehand to"
            )
    return None


def _mean_square(design: Floats, means: Floats, sizes: Floats) -> float:
    weighted, goal = design * np.sqrt(sizes)[:, None], means * np.sqrt(sizes)
    residuals = goal - weighted @ np.linalg.lstsq(weighted, goal, rcond=None)[0]
    return float(np.square(residuals).sum() / (len(means) - design.shape[1]))


def _row_count(
    histories: Histories, key: Key, column: SampledColumn
) -> tuple[Severity, str] | None:
    values, sizes = column.numbers[histories.rows], histories.sizes
    counts_rows = (
        key.named
        and np.mean(values >= sizes) > 0.99
        and 0 < np.nanstd(values) < np.inf
        and np.nansum(values) <= 2.5 * sizes.sum()
        and sizes.std() > 0
        and np.corrcoef(np.nan_to_num(values), sizes)[0, 1] > 0.85
    )
    return ("warn", "matches the number of its rows, later ones included") if counts_rows else None


def _leave_one_out_mean(
    sample: AuditSample, key: Key, column: SampledColumn
) -> tuple[Severity, str] | None:
    """A leave-one-out target mean is lower exactly where the row's own label is higher."""
    steps = np.sign(column.numbers[key.second] - column.numbers[key.first])
    for response in sample.responses:
        expected = np.sign(response[key.first] - response[key.second])
        moved = expected != 0
        if moved.sum() < FEWEST_PAIRS or np.mean(steps[moved] == expected[moved]) < 0.99:
            continue
        known = ~column.missing
        overall = np.corrcoef(column.numbers[known], response[known])[0, 1]
        if np.mean(steps == expected) >= 0.99 and overall > -0.3:
            return "block", (
                "falls exactly when the row's own label rises, as a mean over the group's other "
                "rows does, later ones included"
            )
    return None
