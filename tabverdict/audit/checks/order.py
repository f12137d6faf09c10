"""An id, or the order of the rows, predicts the target."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from tabverdict.arrays import Array, Ints
from tabverdict.audit.binning import number_bins, strength
from tabverdict.audit.findings import Finding, Severity, leak
from tabverdict.audit.sample import AuditSample, SampledColumn

WARNS, BLOCKS = 0.03, 0.5
# Below this many rows' worth of explained variance, it may be chance.
LEAST_EVIDENCE = 15
DISTINCT_SHARE = 0.98
UNSEEN_ID_REMEDY = (
    "No model sees it. If it counts up over time, split by it: name it as `time` in "
    "data/schema.yaml."
)


def id_predicts_target(sample: AuditSample) -> Iterator[Finding]:
    for column in sample.columns.values():
        if column.name == sample.split.time or not _is_row_id(sample, column):
            continue
        ranks = column.numbers if column.is_numeric else pc.rank(column.values).to_numpy()
        if (explained := _explained(sample, ranks)) is None:
            continue
        seen = column.name in sample.schema.features
        exploited = seen and column.is_numeric and sample.split.time is None
        message = (
            f"{column.name!r} looks like a row's id, yet its order explains {explained:.0%} "
            "of the target's variation."
        )
        severity: Severity = "block" if exploited and explained >= BLOCKS else "warn"
        finding = leak("id_predicts_target", severity, message, column.name)
        yield finding if seen else finding.model_copy(update={"remedy": UNSEEN_ID_REMEDY})


def row_order_predicts_target(sample: AuditSample) -> Iterator[Finding]:
    if sample.split.time is not None:
        return
    # Rows of one entity lie together in most files, and an entity split has dealt with that.
    groups = sample.plan.groups
    rows = np.arange(len(sample.rows))
    if groups is not None:
        rows = np.sort(np.unique(groups[sample.rows], return_index=True)[1])
    if (explained := _explained(sample, rows, rows)) is not None:
        yield Finding(
            code="row_order_predicts_target",
            severity="warn",
            columns=[],
            message=f"The order of the rows explains {explained:.0%} of the target's variation.",
            remedy=(
                "If the file is in order of time or grouped by an entity, name that column as "
                "`time` or `entity` in data/schema.yaml. If it was merely sorted, no harm is done."
            ),
        )


def _explained(sample: AuditSample, ranks: Array, rows: Ints | slice = slice(None)) -> float | None:
    responses = sample.responses[:, rows]
    bins = number_bins(ranks.astype(np.float64), responses)
    explained = strength(bins, responses, sample.folds[rows]).explained
    return explained if explained >= max(WARNS, LEAST_EVIDENCE / len(ranks)) else None


def _is_row_id(sample: AuditSample, column: SampledColumn) -> bool:
    if column.spec.type not in ("number", "category"):
        return False
    if len(column.level_sizes) < DISTINCT_SHARE * len(column.levels):
        return column.spec.role == "id" and column.name != sample.schema.entity
    if column.spec.role == "id" or column.spec.type == "category":
        return True
    # A measurement may be distinct too, but spans a far wider range than a row counter.
    return column.is_whole and float(np.ptp(column.numbers[~column.missing])) <= (
        2 * sample.split.counts.read
    )
