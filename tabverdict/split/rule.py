"""The split rule: the one place that decides which rows may train a model for which others.

Not scikit-learn's splitters: none respects entities, duplicates, strata and a time gap at once.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tabverdict.arrays import Array, Bools, Floats, Ints
from tabverdict.split.stratify import stratify

# A split by time and entity validates on at least this share of a period's rows. If new entities
# are too few, known ones make up the rest, and their earlier rows are dropped from training.
LEAST_VALIDATION_SHARE = 1 / 3


@dataclass(frozen=True)
class Fold:
    """Something is fitted on `train` and applied to `validation`. Both ascend."""

    train: Ints
    validation: Ints


@dataclass(frozen=True)
class Rule:
    """What a split must respect. Each array has one entry for each row."""

    strata: Ints
    """Balanced across folds, as far as the rest allows. The rarest class is 0."""
    entities: Ints | None = None
    duplicates: Ints | None = None
    """Rows with the same code are duplicates, which a random split keeps together."""
    times: Floats | None = None
    gap: float = 0.0

    def __len__(self) -> int:
        return len(self.strata)

    @property
    def units(self) -> Ints | None:
        """Rows with the same code stay on one side."""
        return self.duplicates if self.entities is None else self.entities

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: x for name, x in vars(self).items() if isinstance(x, np.ndarray)}

    def take(self, rows: Ints) -> "Rule":
        arrays = {name: values[rows] for name, values in self.arrays.items()}
        return Rule(**arrays, gap=self.gap)

    def holdout(self, share: float, seed: int) -> Fold:
        """Hold out about this share of the rows: the latest, under a time split."""
        if self.times is None:
            held_out = self._stratify(np.array([share, 1 - share]), seed) == 0
            return Fold(np.flatnonzero(~held_out), np.flatnonzero(held_out))
        (start,) = period_starts(self.times, np.array([1 - share]))
        return self.forward(start, np.inf, seed)

    def k_fold(self, count: int, seed: int) -> tuple[Fold, ...]:
        """Stratified, grouped k-fold, with at most `count` folds. Time is ignored."""
        sides = self._stratify(np.full(count, 1 / count), seed)
        folds = (Fold(np.flatnonzero(sides != i), np.flatnonzero(sides == i)) for i in range(count))
        return tuple(fold for fold in folds if len(fold.train) and len(fold.validation))

    def forward(self, start: float, end: float, seed: int) -> Fold:
        """Validate on the period from `start` up to `end`, and train on the rows before the gap."""
        train, held_out = self.before(start), self.during(start, end)
        if self.entities is not None:
            shuffle = np.random.default_rng(seed).permutation
            chosen = validation_entities(self.entities, train, held_out, shuffle)[self.entities]
            train, held_out = train & ~chosen, held_out & chosen
        return Fold(np.flatnonzero(train), np.flatnonzero(held_out))

    def expanding_window(self, starts: Floats, seed: int) -> Iterator[Fold]:
        """Expanding-window folds that validate every row from the first start on."""
        halves = None if self.entities is None else self._stratify(np.full(2, 0.5), seed)
        for start, end in pairwise([*starts, np.inf]):
            train, held_out = self.before(start), self.during(start, end)
            if self.entities is None:
                yield Fold(np.flatnonzero(train), np.flatnonzero(held_out))
                continue
            for half in (held_out & (halves == 0), held_out & (halves == 1)):
                others = ~np.isin(self.entities, self.entities[half])
                yield Fold(np.flatnonzero(train & others), np.flatnonzero(half))

    def _stratify(self, shares: Floats, seed: int) -> Ints:
        return stratify(self.strata, self.units, shares, seed)

    def before(self, start: float) -> Bools:
        assert self.times is not None
        return self.times < start - self.gap

    def during(self, start: float, end: float) -> Bools:
        assert self.times is not None
        return (self.times >= start) & (self.times < end)


def period_starts(times: Floats, shares_before: Floats) -> Floats:
    """The distinct times that have most nearly these shares of the rows strictly before them."""
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) == 1:
        return distinct
    before = np.cumsum(counts)[:-1] / len(times)
    return distinct[1:][np.unique([np.abs(before - share).argmin() for share in shares_before])]


def validation_entities(
    entities: Ints,
    earlier: Bools,
    period: Bools,
    shuffle: Callable[[Ints], Ints],
    required: Bools | np.bool_ = np.False_,
    barred: Bools | np.bool_ = np.False_,
) -> Bools:
    """By entity code: those that are new in the period, and known ones up to the least share."""
    count = int(entities.max()) + 1
    sizes = np.bincount(entities[period], minlength=count)
    known = np.bincount(entities[earlier], minlength=count) > 0
    eligible = (sizes > 0) & ~barred
    chosen = eligible & (required | ~known)
    shortfall = LEAST_VALIDATION_SHARE * sizes.sum() - sizes[chosen].sum()
    drawn = shuffle(np.flatnonzero(eligible & ~chosen))
    chosen[drawn[np.cumsum(sizes[drawn]) - sizes[drawn] < shortfall]] = True
    return chosen
