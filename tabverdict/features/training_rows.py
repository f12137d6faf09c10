"""The rows on which one fold's preprocessing is fitted. No other row is reachable from here."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats, Ints, sample
from tabverdict.errors import InputError
from tabverdict.split.plan import Fold, Plan
from tabverdict.table.schema import Column, Schema
from tabverdict.task import Task, make_task

MOST_ENCODED_CLASSES = 8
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
        return replace(self, _rows=self._rows[sample(len(self), count, self.seed)])

    @cached_property
    def inner(self) -> tuple[Fold, ...]:
        """Folds for out-of-fold values, which obey the split's rule."""
        return self.plan.inner(self._rows, self.seed)

    @cached_property
    def weight(self) -> Floats:
        """With a mean of one."""
        name = self.schema.column_with("weight")
        return np.ones(len(self)) if name is None else self.numbers(name) / self.mean_weight

    @cached_property
    def mean_weight(self) -> float:
        name = self.schema.column_with("weight")
        if mean := 1.0 if name is None else float(self.numbers(name).mean()):
            return mean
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
    def target(self) -> Floats:
        """The target of `task`. Multiclass labels are numbered from the most frequent."""
        target = self.numbers(self.schema.target.column)
        if self.task.width == 1:
            return np.maximum(target, 0) if self.log_link else target
        labels = target.astype(np.intp)
        rank = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        return np.minimum(rank[labels], self.task.width - 1).astype(np.float64)

    @cached_property
    def log_link(self) -> bool:
        """Counts and amounts with a long tail are products of effects more than sums."""
        target = self.numbers(self.schema.target.column)
        negative = target[target < 0]
        many = len(negative) > NEGLIGIBLE_NEGATIVES * len(target)
        if self.task.classes or many or -negative.sum() > NEGLIGIBLE_NEGATIVES * target.sum():
            return False
        deviation = target - target.mean()
        return bool(np.mean(deviation**3) > LOG_LINK_SKEW * deviation.std() ** 3)
