"""An id, or the order of the rows, predicts the target."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from tabverdict.arrays import Array, Ints
from tabverdict.audit.cells import number_cells, strength
from tabverdict.audit.findings import Finding, leak_remedy
from tabverdict.audit.sample import Study, Subject

WARNS, BLOCKS = 0.03, 0.5
# Below this many rows' worth of explained variance, it may be luck.
LEAST_EVIDENCE = 15
DISTINCT_SHARE = 0.98


def id_predicts_target(study: Study) -> Iterator[Finding]:
    for subject in study.subjects.values():
        if subject.name == study.split.time or not _is_row_id(study, subject):
            continue
        places = subject.numbers if subject.is_numeric else pc.rank(subject.values).to_numpy()
        if (explained := _explained(study, places)) is None:
            continue
        seen = subject.name in study.schema.features
        exploited = seen and subject.is_numeric and study.split.time is None
        yield Finding(
            code="id_predicts_target",
            severity="block" if exploited and explained >= BLOCKS else "warn",
            columns=[subject.name],
            message=(
                f"{subject.name!r} looks like a row's id, yet its order explains {explained:.0%} "
                "of the target's variation."
            ),
            remedy=leak_remedy("id_predicts_target", subject.name)
            if seen
            else "No model sees it. If it counts up over time, split by it: "
            "name it as `time` in data/schema.yaml.",
        )


def row_order_predicts_target(study: Study) -> Iterator[Finding]:
    if study.split.time is not None:
        return
    # Rows of one entity lie together in most files, and an entity split has dealt with that.
    groups = study.plan.groups
    rows = np.arange(len(study.rows))
    if groups is not None:
        rows = np.sort(np.unique(groups[study.rows], return_index=True)[1])
    if (explained := _explained(study, rows, rows)) is not None:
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


def _explained(study: Study, places: Array, rows: Ints | slice = slice(None)) -> float | None:
    outcomes = study.outcomes[:, rows]
    cells = number_cells(places.astype(np.float64), outcomes)
    explained = strength(cells, outcomes, study.folds[rows]).explained
    return explained if explained >= max(WARNS, LEAST_EVIDENCE / len(places)) else None


def _is_row_id(study: Study, subject: Subject) -> bool:
    if subject.column.type not in ("number", "category"):
        return False
    if len(subject.level_sizes) < DISTINCT_SHARE * len(subject.levels):
        return subject.column.role == "id" and subject.name != study.schema.entity
    if subject.column.role == "id" or subject.column.type == "category":
        return True
    # A measurement may be distinct too, but does not count the rows off.
    return subject.is_whole and float(np.ptp(subject.numbers[~subject.missing])) <= (
        2 * study.split.counts.read
    )
