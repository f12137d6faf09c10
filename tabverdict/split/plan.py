"""Plan the cross-validation folds within the development rows, and store the plan."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats, Ints
from tabverdict.errors import InputError
from tabverdict.io.parquet import read_table, write_table
from tabverdict.split.rule import Fold, Rule, period_starts

__all__ = ["Fold", "Plan"]

INNER_FOLDS = 5
INNER_PERIODS = 10
TRAIN, VALIDATION = 1, 2
SMALL_TABLE = 10_000
LARGE_TABLE = 200_000
SINGLE_FOLD_SHARE = 0.2
SINGLE_FOLD_ROWS = 300_000
FORWARD_SHARE = 0.45
CROSS_FITTING_FOLDS = 5


@dataclass(frozen=True)
class Plan:
    folds: tuple[Fold, ...]
    """Rows of the development table. No row is in two validation folds."""
    cross_fitting: tuple[Fold, ...]
    """Positions in `validation_rows`, for whatever is chosen from out-of-fold predictions.

    A stopping point, calibrator, threshold or blend weight is chosen on a cross-fitting fold's
    `train` and scored on its `validation`, which lies within one of `folds`. These obey the
    split's rule too, so under a time split the earliest validation rows are never scored.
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
        """Development rows in the order in which out-of-fold predictions are stored."""
        return np.concatenate([fold.validation for fold in self.folds])

    @cached_property
    def scored(self) -> Ints:
        """The positions in `validation_rows` on which models are compared."""
        return np.sort(np.concatenate([fold.validation for fold in self.cross_fitting]))

    def inner(self, rows: Ints, seed: int) -> tuple[Fold, ...]:
        """Inner folds, as positions in `rows`, that validate as many rows as the rule allows.

        Under a time split the earliest rows have nothing to learn from, so none is validated.
        """
        rule = self.rule.take(rows)
        if rule.times is None:
            return rule.k_fold(INNER_FOLDS, seed)
        starts = period_starts(rule.times, np.arange(1, INNER_PERIODS) / INNER_PERIODS)
        folds = rule.expanding_window(starts, seed)
        return tuple(fold for fold in folds if len(fold.train) and len(fold.validation))

    def save(self, path: Path) -> None:
        """One column a fold. Those for cross-fitting are indexed like `validation_rows`."""
        columns = self.rule.arrays
        for kind, folds in (("fold", self.folds), ("cross_fitting", self.cross_fitting)):
            for number, fold in enumerate(folds):
                roles = np.zeros(self.rows, np.int8)
                roles[fold.train], roles[fold.validation] = TRAIN, VALIDATION
                columns[f"{kind}{number}"] = roles
        write_table(path, pa.table(columns, metadata={"gap": repr(self.rule.gap)}))

    @classmethod
    def load(cls, path: Path) -> "Plan":
        table = read_table(path)
        arrays = {name: table[name].to_numpy() for name in table.column_names}

        def folds(kind: str) -> tuple[Fold, ...]:
            return tuple(
                Fold(np.flatnonzero(roles == TRAIN), np.flatnonzero(roles == VALIDATION))
                for name, roles in arrays.items()
                if name.startswith(kind)
            )

        respected = {name: x for name, x in arrays.items() if name in Rule.__annotations__}
        rule = Rule(**respected, gap=float(table.schema.metadata[b"gap"]))
        return cls(folds("fold"), folds("cross_fitting"), rule)


def default_folds(rows: int, by_time: bool) -> tuple[int, str]:
    """How many folds suit a table, and the reason in words."""
    if rows > LARGE_TABLE:
        return 1, (
            f"One fold, as there are over {LARGE_TABLE:,} development rows. It validates on "
            f"{SINGLE_FOLD_SHARE:.0%} of them, and at most about {SINGLE_FOLD_ROWS:,}."
        )
    if by_time:
        return (
            3,
            f"Three forward folds, which validate on the last {FORWARD_SHARE:.0%} of the rows.",
        )
    if rows < SMALL_TABLE:
        return 5, f"Five folds, as there are under {SMALL_TABLE:,} development rows."
    return 3, f"Three folds, as there are {SMALL_TABLE:,} to {LARGE_TABLE:,} development rows."


def plan_folds(rule: Rule, count: int, seed: int, classes: Floats | None = None) -> Plan:
    """At most `count` folds. Given each row's class, every fit sees at least two classes."""

    def has_two_classes(rows: Ints) -> bool:
        return len(rows) > 1 and (classes is None or bool(np.ptp(classes[rows])))

    folds = _folds(rule, count, seed)
    folds = tuple(fold for fold in folds if len(fold.validation) and has_two_classes(fold.train))
    if not folds:
        raise InputError(_too_few_rows(rule, classes))
    rows = np.concatenate([fold.validation for fold in folds])
    sizes = [len(fold.validation) for fold in folds]
    cross_fitting = tuple(
        fold
        for fold in _cross_fitting_folds(rule.take(rows), sizes, seed)
        if len(fold.validation) and has_two_classes(rows[fold.train])
    )
    plan = Plan(folds, cross_fitting, rule)
    if not cross_fitting or not has_two_classes(rows[plan.scored]):
        raise InputError(_too_few_rows(rule, classes))
    return plan


def _folds(rule: Rule, count: int, seed: int) -> tuple[Fold, ...]:
    single_share = min(SINGLE_FOLD_SHARE, SINGLE_FOLD_ROWS / len(rule))
    if rule.times is None:
        return rule.k_fold(count, seed) if count > 1 else (rule.holdout(single_share, seed),)
    share = FORWARD_SHARE if count > 1 else single_share
    starts = period_starts(rule.times, 1 - share * np.arange(count, 0, -1) / count)
    earlier = rule.times[rule.times < starts[0]]
    if starts[0] == rule.times.max() and len(earlier):
        # Choices are made on one validation period and scored on the next, so there must be two.
        starts = np.array([earlier.max(), *starts])
    return tuple(rule.forward(start, end, seed) for start, end in pairwise([*starts, np.inf]))


def _cross_fitting_folds(rule: Rule, fold_sizes: list[int], seed: int) -> Iterator[Fold]:
    positions = np.arange(len(rule))
    by_fold = np.split(positions, np.cumsum(fold_sizes)[:-1])
    if rule.times is not None:
        periods = -(-(CROSS_FITTING_FOLDS + 1) // len(by_fold))
        starts = [rule.times[fold].min() for fold in by_fold[1:]]
        for fold in by_fold if periods > 1 else []:
            starts += list(period_starts(rule.times[fold], np.arange(1, periods) / periods))
        yield from rule.expanding_window(np.unique(starts), seed)
    elif len(by_fold) == 1:
        yield from rule.k_fold(CROSS_FITTING_FOLDS, seed)
    else:
        yield from (Fold(np.delete(positions, fold), fold) for fold in by_fold)


def _too_few_rows(rule: Rule, classes: Floats | None) -> str:
    facts, remedies = [f"{len(rule):,} rows"], ["add rows"]
    if rule.times is not None:
        facts.append(f"{len(np.unique(rule.times)):,} distinct times")
    if rule.entities is not None:
        facts.append(f"{len(np.unique(rule.entities)):,} entities")
    if rule.gap:
        remedies.append("shorten split.gap")
    if len(facts) > 1:
        remedies.append("choose another split.rule in params.yaml")
    need = "rows" if classes is None else "rows of at least two classes"
    return (
        f"The development rows ({', '.join(facts)}) cannot be split into folds that leave {need} "
        f"to train on, to calibrate on and to score. Please {', or '.join(remedies)}."
    )
