"""What the split did, for the run record and the page."""

from datetime import UTC, datetime, timedelta
from typing import Literal

from tabverdict.io.documents import Document

RuleName = Literal["random", "time", "entity", "time_entity"]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class RowCounts(Document):
    """Every row read, from the table and any test table, is in exactly one of the other counts."""

    read: int
    unlabelled: int
    without_time: int
    left_out: int
    """In the gap, or on the wrong side of the boundary for their entity."""
    development: int
    test: int


class FoldRecord(Document):
    """`held` means validation or test. The boundaries are given under a time split."""

    train_rows: int
    held_rows: int
    train_end: str | None = None
    held_start: str | None = None
    held_end: str | None = None


class SplitRecord(Document):
    rule: RuleName
    description: str
    """The rule in a sentence or two, for the page."""
    seed: int
    """`split.seed`"""
    time: str | None
    entity: str | None
    gap: str
    own_test_table: bool
    counts: RowCounts
    boundaries: FoldRecord
    """The development rows, as `train`, against the test rows."""
    folds: list[FoldRecord]
    folds_reason: str
    """How the number of folds came about."""
    scored_rows: int
    """The development rows on which the models are compared."""
    duplicates_together: int = 0
    """Rows that are duplicates of an earlier row, and were kept on its side."""
    duplicates_apart: int = 0
    """Duplicates that were not, since that would have unbalanced the folds or moved a row."""


def time_text(value: float, is_date: bool) -> str:
    """A time in UTC, or the plain number that stands for one."""
    if not is_date:
        return f"{value:.15g}"
    moment = (EPOCH + timedelta(seconds=float(value))).isoformat(timespec="seconds")
    return moment.removesuffix("T00:00:00+00:00").replace("+00:00", "Z")
