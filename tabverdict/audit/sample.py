"""What the audit's checks look at: a sample of development rows, and the test rows' features."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Bools, Floats, Ints, sample
from tabverdict.audit.cells import FOLDS, Strength, number_cells, strength, word_cells
from tabverdict.io.row_files import read_rows
from tabverdict.metrics import Ranking, share_below
from tabverdict.split.columns import ColumnReader, column_reader, is_missing, value_codes
from tabverdict.split.plan import Plan
from tabverdict.split.record import SplitRecord
from tabverdict.split.stratify import deal
from tabverdict.table.schema import Column, Schema

SAMPLE_ROWS = 40_000
SAMPLE_SHARE = 0.1
SAMPLE_CELLS = 16_000_000
FEWEST_SAMPLE_ROWS = 2_000
TEST_SAMPLE_ROWS = 10_000
MOST_CLASSES = 12


@dataclass(frozen=True)
class Subject:
    """One column of the sample. Whatever several checks need is worked out once."""

    name: str
    column: Column
    values: pa.ChunkedArray
    outcomes: Floats
    folds: Ints

    @property
    def is_numeric(self) -> bool:
        return self.column.type in ("number", "boolean", "time")

    @cached_property
    def numbers(self) -> Floats:
        return self.values.to_numpy()

    @cached_property
    def missing(self) -> Bools:
        return is_missing(self.values)

    @cached_property
    def levels(self) -> Ints:
        """A code for each distinct value."""
        return self.missing.astype(np.int8) if self.column.size else value_codes(self.values)

    @cached_property
    def level_sizes(self) -> Ints:
        return np.bincount(self.levels)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers, as a code or a count would."""
        return self.column.type == "number" and not np.any(self.numbers[~self.missing] % 1)

    @cached_property
    def words(self) -> tuple[Ints, list[str]]:
        return word_cells(self.values.combine_chunks(), self.outcomes)

    @cached_property
    def cells(self) -> Ints:
        if self.is_numeric:
            return number_cells(self.numbers, self.outcomes)
        if self.column.type == "text" and not self.missing.all():
            return (self.words[0] + 1) * ~self.missing
        return self.levels

    @cached_property
    def strength(self) -> Strength:
        return strength(self.cells, self.outcomes, self.folds)


@dataclass(frozen=True)
class Study:
    schema: Schema
    split: SplitRecord
    plan: Plan
    seed: int
    rows: Ints
    """The development rows in the sample."""
    sample: pa.Table
    test_sample: pa.Table
    development: ColumnReader
    """Reads a column of all development rows."""
    test: ColumnReader
    """Reads a column of all test rows. The target is not among them."""

    @cached_property
    def whole_target(self) -> Floats:
        return self.development(self.schema.target.column).to_numpy()

    @cached_property
    def target(self) -> Floats:
        return self.whole_target[self.rows]

    @cached_property
    def classes(self) -> Ints:
        """The class behind each row of `outcomes`: the positive one, or the commonest few."""
        if self.schema.task.kind == "binary":
            return np.array([1])
        return np.argsort(-np.bincount(self.target.astype(np.intp)), kind="stable")[:MOST_CLASSES]

    @cached_property
    def outcomes(self) -> Floats:
        return self.outcomes_of(self.target)

    def outcomes_of(self, target: Floats) -> Floats:
        """Ranks for regression, so that neither a long tail nor a change of scale hides a leak."""
        if self.schema.task.kind == "regression":
            ranking = Ranking.of(target)
            return share_below(ranking, np.ones(len(target)))[ranking.steps][None]
        return np.equal(self.classes[:, None], target).astype(np.float64)

    @cached_property
    def folds(self) -> Ints:
        """A column earns no strength by recognising an entity or a copy that the split hides."""
        rule = self.plan.rule.take(self.rows)
        return deal(np.zeros(len(rule), np.int8), rule.units, np.full(FOLDS, 1 / FOLDS), self.seed)

    def explained(self, cells: Ints) -> float:
        return strength(cells, self.outcomes, self.folds).explained

    @cached_property
    def subjects(self) -> dict[str, Subject]:
        return {
            name: Subject(name, self.schema.columns[name], values, self.outcomes, self.folds)
            for name, values in zip(self.sample.column_names, self.sample.columns, strict=True)
        }

    @cached_property
    def features(self) -> list[Subject]:
        return [self.subjects[name] for name in self.schema.features]

    @cached_property
    def _previous_target(self) -> Floats:
        keys = [key for key in (self.plan.times, self.plan.groups) if key is not None]
        order = np.lexsort(keys) if keys else np.arange(self.plan.rows)
        follows = np.ones(len(order) - 1, bool)
        if self.plan.groups is not None:
            follows = np.diff(self.plan.groups[order]) == 0
        previous = self.whole_target.copy()
        previous[order[1:][follows]] = self.whole_target[order[:-1][follows]]
        return previous[self.rows]

    def is_lagged_target(self, subject: Subject) -> bool:
        """Whether it says more about the row before than about its own, as the last price does."""
        previous = self._previous_target
        if subject.is_numeric and self.schema.task.kind == "regression":
            known = ~subject.missing
            with np.errstate(invalid="ignore", divide="ignore"):
                matrix = np.corrcoef([subject.numbers[known], previous[known], self.target[known]])
            before, own = np.square(np.atleast_2d(matrix)[0, 1:])
        else:
            before = strength(subject.cells, self.outcomes_of(previous), self.folds).explained
            own = subject.strength.explained
        return bool(1 - before < 0.7 * (1 - own))


def draw_sample(
    development: Path,
    test_features: Path,
    schema: Schema,
    split: SplitRecord,
    plan: Plan,
    seed: int,
) -> Study:
    features = schema.features
    names = [
        name
        for name, column in schema.columns.items()
        if name != schema.target.column
        and (
            name in features
            or name in (schema.time, schema.entity)
            or column.role == "id"
            or column.type == "time"
        )
    ]
    width = sum(schema.columns[name].size or 1 for name in names)
    size = min(max(SAMPLE_ROWS, int(SAMPLE_SHARE * plan.rows)), SAMPLE_CELLS // max(width, 1))
    size = max(size, FEWEST_SAMPLE_ROWS)
    rows = sample(plan.rows, size, seed)
    test_rows = sample(split.counts.test, min(size, TEST_SAMPLE_ROWS), seed)
    return Study(
        schema,
        split,
        plan,
        seed,
        rows,
        read_rows(development, rows, names),
        read_rows(test_features, test_rows, list(features)),
        column_reader(development),
        column_reader(test_features),
    )
