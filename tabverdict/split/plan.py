"""Which development rows train, and which are held out, in each fold."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats, Ints
from tabverdict.io.parquet import read_table, write_table
from tabverdict.split.rule import Fold, Rule, period_starts

__all__ = ["Fold", "Plan"]

INNER_FOLDS = 5
INNER_PERIODS = 10
TRAIN, HELD = 1, 2
RULE_ARRAYS = ("strata", "entities", "duplicates", "times")


@dataclass(frozen=True)
class Plan:
    folds: tuple[Fold, ...]
    """Rows of the development table. No row is held twice."""
    cross_fitting: tuple[Fold, ...]
    """Positions in `held`, for cross-fitting whatever is chosen from held-out predictions.

    A stopping point, calibrator, threshold or blend weight is chosen on a part's `train` and
    scored on its `held`, which lies within one fold. Parts obey the split's rule, so under a
    time split the earliest held rows help to choose and are never scored.
    """
    rule: Rule

    @property
    def rows(self) -> int:
        return len(self.rule)

    @property
    def groups(self) -> Ints | None:
        """Each development row's entity code, when the rule has entities."""
        return self.rule.entities

    @property
    def times(self) -> Floats | None:
        """Each development row's time, when the rule has time."""
        return self.rule.times

    @cached_property
    def validation_rows(self) -> Ints:
        """Development rows in the order in which held-out predictions are stored."""
        return np.concatenate([fold.validation for fold in self.folds])

    @cached_property
    def scored(self) -> Ints:
        """The positions in `held` on which models are judged."""
        return np.sort(np.concatenate([part.validation for part in self.cross_fitting]))

    def inner(self, rows: Ints, seed: int) -> tuple[Fold, ...]:
        """Folds of positions within `rows` that obey the rule and hold as many as it allows.

        Under a time split the earliest rows have nothing to learn from, so no fold holds them.
        """
        rule = self.rule.take(rows)
        if rule.times is None:
            return rule.rotation(INNER_FOLDS, seed)
        starts = period_starts(rule.times, np.arange(1, INNER_PERIODS) / INNER_PERIODS)
        folds = rule.forward_cover(starts, seed)
        return tuple(fold for fold in folds if len(fold.train) and len(fold.validation))

    def save(self, path: Path) -> None:
        """One row for each development row; a part's column is indexed by position in `held`."""
        columns = {
            name: values for name in RULE_ARRAYS if (values := getattr(self.rule, name)) is not None
        }
        for kind, folds in (("fold", self.folds), ("part", self.cross_fitting)):
            for number, fold in enumerate(folds):
                roles = np.zeros(self.rows, np.int8)
                roles[fold.train], roles[fold.validation] = TRAIN, HELD
                columns[f"{kind}{number}"] = roles
        write_table(path, pa.table(columns, metadata={"gap": repr(self.rule.gap)}))

    @classmethod
    def load(cls, path: Path) -> "Plan":
        table = read_table(path)
        arrays = {name: table[name].to_numpy() for name in table.column_names}

        def folds(kind: str) -> tuple[Fold, ...]:
            return tuple(
                Fold(np.flatnonzero(roles == TRAIN), np.flatnonzero(roles == HELD))
                for name, roles in arrays.items()
                if name.startswith(kind)
            )

        respected = {name: arrays[name] for name in RULE_ARRAYS if name in arrays}
        rule = Rule(**respected, gap=float(table.schema.metadata[b"gap"]))
        return cls(folds("fold"), folds("part"), rule)
