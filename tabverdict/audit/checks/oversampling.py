"""A class was oversampled before the split, so validation rows are made from training rows.

SMOTE and its kin put a new row on the line between two others, and ROSE puts it beside one.
Grids and linked columns make such patterns too, but in every class. So each class is compared
with the one that shows the pattern least, which an oversampler leaves alone.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.linalg import qr

from tabverdict import arrays
from tabverdict.arrays import Bools, Floats
from tabverdict.audit.findings import Finding, Severity
from tabverdict.audit.sample import AuditSample

FEWEST_COLUMNS, MOST_COLUMNS = 3, 16
FEWEST_VALUES, FEWEST_ROWS = 20, 60
PROBES = 100
NEAR, WITHIN_REACH = 32, 2_000
"""One end of a line is sought among the near rows, and the other among those within reach."""
RELATIVE_ROUNDING = 1e-5
CHANCE = 1e-6
"""The most that a row's chance may be of lying so close to a line by accident."""
COPY_DISTANCE = 0.2
"""As a share of the distance to the last of the near rows."""
INTERPOLATED_WARNS, INTERPOLATED_BLOCKS, COPIED_WARNS = 0.1, 0.25, 0.7
CONTRAST = 10
TARGET_QUANTILES = 4


def oversampled_rows(sample: AuditSample) -> Iterator[Finding]:
    columns = [
        column
        for column in sample.features
        if column.spec.type == "number" and not column.missing.any()
        if len(column.level_sizes) >= FEWEST_VALUES
    ]
    # Codes and row numbers are not interpolated, so whole numbers are a last resort.
    fractional = [column for column in columns if not column.is_whole]
    whole = [column for column in columns if column.is_whole and column.level_sizes.max() > 1]
    columns = fractional if len(fractional) >= FEWEST_COLUMNS else fractional + whole
    columns = sorted(columns, key=lambda column: -len(column.level_sizes))[:MOST_COLUMNS]
    if len(columns) < FEWEST_COLUMNS:
        return
    matrix = np.column_stack([column.numbers for column in columns])
    matrix /= np.abs(matrix).max(axis=0)
    matrix /= matrix.std(axis=0)
    shares = {}
    for label, members in _groups(sample).items():
        if len(rows := np.unique(matrix[members], axis=0)) >= FEWEST_ROWS:
            shares[label] = _shares(rows, sample.seed)
    if len(shares) < 2:
        return

    interpolated, copied = np.array([*shares.values()]).T
    for found, least, pattern in (
        (interpolated, INTERPOLATED_WARNS, "lie on the line between two others, as SMOTE's do"),
        (copied, COPIED_WARNS, "are all but copies of another, as oversampling with noise makes"),
    ):
        if found.max() < max(least, CONTRAST * found.min()):
            continue
        blocks = found is interpolated and found.max() >= INTERPOLATED_BLOCKS
        severity: Severity = "block" if blocks else "warn"
        labels = list(shares)
        yield Finding(
            code="oversampled_rows",
            severity=severity,
            columns=[],
            message=(
                f"About {found.max():.0%} of the rows with {labels[found.argmax()]} {pattern}, "
                f"against {found.min():.0%} with {labels[found.argmin()]}. Models are then "
                "scored on rows made from those that they learned from."
            ),
            remedy=(
                "Use the table as it was before oversampling: a rare class needs none. If these "
                "rows are real, give the target `waive: {oversampled_rows: your reason}` in "
                "data/schema.yaml."
            ),
        )
        return


def _groups(sample: AuditSample) -> dict[str, Bools]:
    """The classes, or ranges of a regression target."""
    name, target, classes = sample.schema.target.column, sample.target, sample.schema.task.classes
    if classes:
        chosen = range(2) if len(classes) == 2 else sample.classes
        return {f"{name} = {classes[i]}": target == i for i in chosen}
    edges = np.quantile(target, np.linspace(0, 1, TARGET_QUANTILES + 1))
    return {
        f"{name} from {low:.4g} to {high:.4g}": (low <= target) & (target <= high)
        for low, high in pairwise(edges)
    }


def _shares(rows: Floats, seed: int) -> tuple[float, float]:
    """Of rows between two others, and of rows beside another."""
    # A column that is a weighted sum of others is on their line by itself, and is no evidence.
    triangle, order = qr(rows - rows.mean(axis=0), mode="r", pivoting=True)
    free = order[np.abs(np.diag(triangle)) > 1e-2 * abs(triangle[0, 0])]
    if len(free) < FEWEST_COLUMNS:
        return 0.0, 0.0
    rows = rows[:, free]
    steps = np.array([np.diff(np.unique(column)).min() for column in rows.T])
    between, beside = [], []
    for row in rows[arrays.sample(len(rows), PROBES, seed)]:
        offsets = rows - row
        distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        nearest = np.argsort(np.where(distances > 0, distances, np.inf))
        nearest = nearest[: min(WITHIN_REACH, np.count_nonzero(distances))]
        offsets, distances = offsets[nearest], distances[nearest]
        beside.append(distances[0] < COPY_DISTANCE * distances[:NEAR][-1])
        directions = offsets / distances[:, None]
        opposite = (directions[:NEAR] @ directions.T).argmin(axis=1)
        rounding = np.maximum(steps, RELATIVE_ROUNDING * np.abs(row))
        between.append(_is_between(offsets[:NEAR] / rounding, offsets[opposite] / rounding))
    return float(np.mean(between)), float(np.mean(beside))


def _is_between(starts: Floats, ends: Floats) -> bool:
    """Whether zero lies on one of these segments. Both are [segments, columns], in roundings."""
    spans = ends - starts
    along = -(starts * spans).sum(axis=1) / np.maximum(np.square(spans).sum(axis=1), 1e-300)
    on_line = np.abs(starts + along[:, None] * spans).max(axis=1) <= 2
    # The widest column only fixes the place on the line. Each further one could have missed it.
    room = np.sort(np.minimum(np.abs(starts), np.abs(ends)), axis=1)[:, :-1] / 2
    chance = np.prod(1 / np.maximum(room, 1), axis=1)
    varied = (room > 1).sum(axis=1) + 1 >= FEWEST_COLUMNS
    return bool(np.any(on_line & (along > 0) & (along < 1) & varied & (chance < CHANCE)))
