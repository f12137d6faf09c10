"""A few targets lie so far from the rest that they decide every fit and every score."""

from collections.abc import Iterator

import numpy as np

from tabverdict.audit.findings import Finding
from tabverdict.audit.sample import AuditSample

FEW_SHARE, FEW_ROWS = 0.02, 3
FEWEST_ROWS = 20
GAP = 5
"""A long tail thins out gradually. Outliers are this many times as far out as any other row."""
DOMINANT = 0.5
MOST_SHOWN = 5


def target_outliers(sample: AuditSample) -> Iterator[Finding]:
    if not sample.is_regression:
        return
    name, target = sample.schema.target.column, sample.whole_target
    distance = np.abs(target - np.median(target))
    # Where nearly every amount is zero, the others are no outliers for that.
    order = np.argsort(-distance, kind="stable")[: np.count_nonzero(distance)]
    if len(order) < FEWEST_ROWS:
        return
    distance = distance[order] / distance.max()
    few = max(FEW_ROWS, int(FEW_SHARE * len(order)))
    gaps = np.flatnonzero(distance[:few] >= GAP * distance[1 : few + 1])
    count = gaps.max(initial=-1) + 1
    share = np.square(distance[:count]).sum() / np.square(distance).sum()
    if share < DOMINANT:
        return
    values = [f"{value:.15g}" for value in dict.fromkeys(target[order[:count]])]
    shown = ", ".join(values[:MOST_SHOWN]) + (" and others" if len(values) > MOST_SHOWN else "")
    rest = np.delete(target, order[:count])
    yield Finding(
        code="target_outliers",
        severity="warn",
        columns=[name],
        message=(
            f"{name!r} is {shown} in {count:,} of {len(target):,} development rows, and between "
            f"{rest.min():.6g} and {rest.max():.6g} in the rest. The outliers make up {share:.1%} "
            "of the squared error about the median, so they decide the fits and the scores."
        ),
        remedy=(
            "Correct or remove those rows. If the value stands for an unknown, list it under the "
            "column's `missing` in data/schema.yaml. If it is real, cap the target or take its "
            "logarithm, or give the column `waive: {target_outliers: your reason}`."
        ),
    )
