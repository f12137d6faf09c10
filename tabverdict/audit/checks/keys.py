"""Columns whose values repeat as an entity's key would, and the pairs of rows that share one."""

import re
from dataclasses import dataclass

import numpy as np

from tabverdict import arrays
from tabverdict.arrays import Ints
from tabverdict.audit.sample import AuditSample, SampledColumn

FEWEST_ENTITIES = 15
FEWEST_PAIRS = 30
MOST_PAIRS = 2_000
MOST_KEYS = 24
LARGEST_ENTITY = 0.2
KEY_WORDS = (
    "id|key|nbr|uuid|subject|patient|user|customer|client|account|member|person|device|session|"
    "household|ticket|student|employee|driver|vehicle|machine|participant|merchant|store"
)
KEY_NAME = re.compile(rf"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:{KEY_WORDS})[\W_]*$")


@dataclass(frozen=True)
class Key:
    column: SampledColumn
    named: bool
    """The schema or the column's name says that it is a key."""
    first: Ints
    second: Ints
    """Rows of the sample, in pairs that share a value."""

    def determines(self, other: SampledColumn) -> bool:
        """Whether the other column varies in the table, and hardly ever within an entity."""
        differs = np.mean(other.levels[self.first] != other.levels[self.second])
        by_chance = 1 - np.square(other.level_sizes / len(other.levels)).sum()
        return bool(by_chance > 0.1 and differs <= 0.02 * by_chance)


def repeated_keys(sample: AuditSample) -> list[Key]:
    """The likeliest first."""

    def named(column: SampledColumn) -> bool:
        return (
            column.name == sample.schema.entity
            or column.spec.role == "id"
            or KEY_NAME.search(column.name) is not None
        )

    candidates = [
        column
        for column in sample.columns.values()
        if column.spec.type == "category" or column.is_whole or column.name == sample.schema.entity
        if len(column.level_sizes) >= FEWEST_ENTITIES
    ]
    candidates.sort(key=lambda s: (not named(s), s.is_numeric, -len(s.level_sizes)))
    keys: list[Key] = []
    for column in candidates:
        rows = np.flatnonzero(~column.missing)
        if np.bincount(column.levels[rows]).max() > LARGEST_ENTITY * len(rows):
            continue
        rows = rows[np.argsort(column.levels[rows], kind="stable")]
        pairs = np.flatnonzero(np.diff(column.levels[rows]) == 0)
        if len(pairs) >= FEWEST_PAIRS:
            pairs = pairs[arrays.sample(len(pairs), MOST_PAIRS, sample.seed)]
            keys.append(Key(column, named(column), rows[pairs], rows[pairs + 1]))
        if len(keys) == MOST_KEYS:
            break
    return keys
