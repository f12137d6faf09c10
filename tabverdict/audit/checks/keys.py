"""Columns whose values repeat as an entity's key would, and the pairs of rows that share one."""

import re
from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Ints, sample
from tabverdict.audit.sample import Study, Subject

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
    subject: Subject
    named: bool
    """The schema or the column's name says that it is a key."""
    first: Ints
    second: Ints
    """Rows of the sample, in pairs that share a value."""

    def fixes(self, other: Subject) -> bool:
        """Whether the other column varies in the table, and hardly ever within an entity."""
        differs = np.mean(other.levels[self.first] != other.levels[self.second])
        by_chance = 1 - np.square(other.level_sizes / len(other.levels)).sum()
        return bool(by_chance > 0.1 and differs <= 0.02 * by_chance)


def repeated_keys(study: Study) -> list[Key]:
    """The likeliest first."""

    def named(subject: Subject) -> bool:
        return (
            subject.name == study.schema.entity
            or subject.column.role == "id"
            or KEY_NAME.search(subject.name) is not None
        )

    candidates = [
        subject
        for subject in study.subjects.values()
        if subject.column.type == "category"
        or subject.is_whole
        or subject.name == study.schema.entity
        if len(subject.level_sizes) >= FEWEST_ENTITIES
    ]
    candidates.sort(key=lambda s: (not named(s), s.is_numeric, -len(s.level_sizes)))
    keys: list[Key] = []
    for subject in candidates:
        rows = np.flatnonzero(~subject.missing)
        if np.bincount(subject.levels[rows]).max() > LARGEST_ENTITY * len(rows):
            continue
        rows = rows[np.argsort(subject.levels[rows], kind="stable")]
        pairs = np.flatnonzero(np.diff(subject.levels[rows]) == 0)
        if len(pairs) >= FEWEST_PAIRS:
            pairs = pairs[sample(len(pairs), MOST_PAIRS, study.seed)]
            keys.append(Key(subject, named(subject), rows[pairs], rows[pairs + 1]))
        if len(keys) == MOST_KEYS:
            break
    return keys
