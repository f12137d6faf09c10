"""The rows on which one fold's preprocessing is fitted. No other row is reachable from here."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats, Ints, sample
from tabverdict.errors import InputError
from tabverdict.split.plan import Fold, Plan
from tabverdict.table.durations import YEAR
from tabverdict.table.schema import Column, Schema
from tabverdict.task import Task, make_task

MOST_ENCODED_CLASSES = 8
ONE_YEAR = (0.5, 1.4)
LOG_LINK_SKEW = 1.0
NEGLIGIBLE_NEGATIVES = 0.01
"""Refunds up to this share of the rows and of the total are learned as zero."""


@dataclass(frozen=True)
class TrainingRows:
    _development: pa.Table
    plan: Plan
    _rows: Ints
    schema: Schema
    columns: dict[str, Column]
    """The columns that models may see."""
    seed: int
    relative: tuple[Floats, Floats] | None = None
    """Where models learn relative to a level: the target so, and a factor on each row's weight."""

    def __len__(self) -> int:
        return len(self._rows)

    def column(self, name: str) -> pa.Array:
        return self._development[name].take(self._rows).combine_chunks()

    def table(self, span: slice) -> pa.Table:
        return self._development.take(self._rows[span])

    def numbers(self, name: str) -> Floats:
        return self._development[name].to_numpy()[self._rows]

    def of_type(self, *types: str) -> list[str]:
        return [name for name, column in self.columns.items() if column.type in types]

    def at_most(self, count: int) -> "TrainingRows":
        if len(self) <= count:
            return self
        kept = sample(len(self), count, self.seed)
        relative = self.relative and (self.relative[0][kept], self.relative[1][kept])
        return replace(self, _rows=self._rows[kept], relative=relative)

    @cached_property
    def covers_one_year(self) -> bool:
        """Under a time split, whether the rows span about one turn of the seasons.

        Whatever stands in for the time would then be used for the season, and every later row
        would get the last season's level. Folds cannot see this, so it is a rule.
        """
        column = self.schema.columns.get(self.schema.time or "")
        if self.plan.times is None or column is None or column.type != "time":
            return False
        return bool(ONE_YEAR[0] <= np.ptp(self.plan.times[self._rows]) / YEAR < ONE_YEAR[1])

    @cached_property
    def inner(self) -> tuple[Fold, ...]:
        """Folds for out-of-fold values, which obey the split's rule."""
        return self.plan.inner(self._rows, self.seed)

    @cached_property
    def weight(self) -> Floats:
        """With a mean of one."""
        name = self.schema.column_with("weight")
        weight = np.ones(len(self)) if name is None else self.numbers(name)
        if self.relative:
            weight = weight * self.relative[1]
        if weight.any():
            return weight / weight.mean()
        raise InputError(
            f"The weight {name!r} is zero in all {len(self):,} training rows of a fold, which "
            "leaves nothing to learn from. Remove the rows of weight zero from the table."
        )

    @cached_property
    def task(self) -> Task:
        """The task as encodings see it: of many classes, the rarest count as one."""
        task = self.schema.task
        return make_task(task.kind, task.classes[:MOST_ENCODED_CLASSES])

    @cached_property
    def labels(self) -> Floats:
        """The target as models learn it."""
        return self.relative[0] if self.relative else self.numbers(self.schema.target.column)

    @cached_property
    def target(self) -> Floats:
        """The target of `task`. Multiclass labels are numbered from the most frequent."""
        target = self.labels
        if self.task.width == 1:
            return np.maximum(target, 0) if self.log_link else target
        labels = target.astype(np.intp)
        rank = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        return np.minimum(rank[labels], self.task.width - 1).astype(np.float64)

    @cached_property
    def is_amount(self) -> bool:
        target = self.labels
        negative = target[target < 0]
        few = len(negative) <= NEGLIGIBLE_NEGATIVES * len(target)
        small = -negative.sum() < NEGLIGIBLE_NEGATIVES * target.sum()
        return bool(few and small and not self.task.classes)

    @cached_property
    def log_link(self) -> bool:
        """Counts and amounts with a long tail are products of effects more than sums."""
        if not self.is_amount:
            return False
        deviation = self.labels - self.labels.mean()
        return bool(np.mean(deviation**3) > LOG_LINK_SKEW * deviation.std() ** 3)
