"""Which development rows train, and which are held out, in each fold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabverdict.arrays import Ints


@dataclass(frozen=True)
class Fold:
    """Something is fitted on `train` and applied to `held`. Both ascend."""

    train: Ints
    held: Ints


@dataclass(frozen=True)
class Plan:
    folds: tuple[Fold, ...]
    """Rows of the development table. No row is held twice."""
    parts: tuple[Fold, ...]
    """Positions in `held`, for cross-fitting whatever is chosen from held-out predictions.

    A stopping point, calibrator, threshold or blend weight is chosen on a part's `train` and
    scored on its `held`, which lies within one fold. Parts obey the split's rule, so under a
    time split the earliest held rows help to choose and are never scored.
    """

    @cached_property
    def held(self) -> Ints:
        """Development rows in the order in which held-out predictions are stored."""
        return np.concatenate([fold.held for fold in self.folds])

    @cached_property
    def scored(self) -> Ints:
        """The positions in `held` on which models are judged."""
        return np.sort(np.concatenate([part.held for part in self.parts]))
