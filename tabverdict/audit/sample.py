"""What the audit's checks look at: a sample of development rows, and the test rows' features."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.stats import rankdata

from tabverdict import arrays
from tabverdict.arrays import Bools, Floats, Ints
from tabverdict.audit.binning import FOLDS, Strength, number_bins, strength, word_bins
from tabverdict.io.parquet import read_rows
from tabverdict.split.columns import ColumnReader, column_reader, is_missing, value_codes
from tabverdict.split.plan import Plan
from tabverdict.split.record import SplitRecord
from tabverdict.split.stratify import stratify
from tabverdict.table.schema import Column, Schema

SAMPLE_ROWS = 40_000
SAMPLE_SHARE = 0.1
SAMPLE_VALUES = 16_000_000
FEWEST_SAMPLE_ROWS = 2_000
TEST_SAMPLE_ROWS = 10_000
MOST_CLASSES = 12


@dataclass(frozen=True)
class SampledColumn:
    """One column of the sample. Whatever several checks need is worked out once."""

    name: str
    spec: Column
    values: pa.ChunkedArray
    responses: Floats
    folds: Ints

    @property
    def is_numeric(self) -> bool:
        return self.spec.type in ("number", "boolean", "time")

    @cached_property
    def numbers(self) -> Floats:
        return self.values.to_numpy()

    @cached_property
    def missing(self) -> Bools:
        return is_missing(self.values)

    @cached_property
    def levels(self) -> Ints:
        """A code for each distinct value."""
        return self.missing.astype(np.int8) if self.spec.size else value_codes(self.values)

    @cached_property
    def level_sizes(self) -> Ints:
        return np.bincount(self.levels)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers, as a code or a count would."""
        return self.spec.type == "number" and not np.any(self.numbers[~self.missing] % 1)

    @cached_property
    def words(self) -> tuple[Ints, list[str]]:
        return word_bins(self.values.combine_chunks(), self.responses)

    @cached_property
    def bins(self) -> Ints:
        if self.is_numeric:
            return number_bins(self.numbers, self.responses)
        if self.spec.type == "text" and not self.missing.all():
            return (self.words[0] + 1) * ~self.missing
        return self.levels

    @cached_property
    def strength(self) -> Strength:
        return strength(self.bins, self.responses, self.folds)


@dataclass(frozen=True)
class AuditSample:
    schema: Schema
    split: SplitRecord
    plan: Plan
    seed: int
    rows: Ints
    """The development rows in the sample."""
    table: pa.Table
    test_table: pa.Table
    development: ColumnReader
    """Reads a column of all development rows."""
    test: ColumnReader
    """Reads a column of all test rows. The target is not among them."""

    @property
    def is_regression(self) -> bool:
        return not self.schema.task.classes

    @cached_property
    def whole_target(self) -> Floats:
        return self.development(self.schema.target.column).to_numpy()

    @cached_property
    def target(self) -> Floats:
        return self.whole_target[self.rows]

    @cached_property
    def classes(self) -> Ints:
        """The class behind each row of `responses`: the positive one, or the commonest few."""
        if self.schema.task.kind == "binary":
            return np.array([1])
        return np.argsort(-np.bincount(self.target.astype(np.intp)), kind="stable")[:MOST_CLASSES]

    @cached_property
    def responses(self) -> Floats:
        return self.responses_of(self.target)

    def responses_of(self, target: Floats) -> Floats:
        """Ranks for regression, so that neither a long tail nor a change of scale hides a leak."""
        if self.is_regression:
            return np.asarray((rankdata(target) - 0.5) / len(target))[None]
        return np.equal(self.classes[:, None], target).astype(np.float64)

    @cached_property
    def folds(self) -> Ints:
        """Grouped as the split is, so that no column scores by recognising an entity."""
        rule = self.plan.rule.take(self.rows)
        one_stratum = np.zeros(len(rule), np.int8)
        return stratify(one_stratum, rule.units, np.full(FOLDS, 1 / FOLDS), self.seed)

    def explained(self, bins: Ints) -> float:
        return strength(bins, self.responses, self.folds).explained

    @cached_property
    def columns(self) -> dict[str, SampledColumn]:
        return {
            name: SampledColumn(name, self.schema.columns[name], values, self.responses, self.folds)
            for name, values in zip(self.table.column_names, self.table.columns, strict=True)
        }

    @cached_property
    def features(self) -> list[SampledColumn]:
        return [self.columns[name] for name in self.schema.features]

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

    def is_lagged_target(self, column: SampledColumn) -> bool:
        """Whether it says more about the row before than about its own, as the last price does."""
        previous = self._previous_target
        if column.is_numeric and self.is_regression:
            known = ~column.missing
            with np.errstate(invalid="ignore", divide="ignore"):
                matrix = np.corrcoef([column.numbers[known], previous[known], self.target[known]])
            before, own = np.square(np.atleast_2d(matrix)[0, 1:])
        else:
            before = strength(column.bins, self.responses_of(previous), self.folds).explained
            own = column.strength.explained
        return bool(1 - before < 0.7 * (1 - own))


def draw_sample(
    development: Path,
    test_features: Path,
    schema: Schema,
    split: SplitRecord,
    plan: Plan,
    seed: int,
) -> AuditSample:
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
    size = min(max(SAMPLE_ROWS, int(SAMPLE_SHARE * plan.rows)), SAMPLE_VALUES // max(width, 1))
    size = max(size, FEWEST_SAMPLE_ROWS)
    rows = arrays.sample(plan.rows, size, seed)
    test_rows = arrays.sample(split.counts.test, min(size, TEST_SAMPLE_ROWS), seed)
    tables = read_rows(development, rows, names), read_rows(test_features, test_rows, [*features])
    readers = column_reader(development), column_reader(test_features)
    return AuditSample(schema, split, plan, seed, rows, *tables, *readers)
