"""The workers that share one fit, as each of them sees the others."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tabverdict.arrays import Array, Floats, sample


def _alone(value: Any) -> list[Any]:
    return [value]


@dataclass(frozen=True)
class Team:
    """Every worker must make the same calls in the same order, and all get the same answers."""

    rank: int = 0
    size: int = 1
    gather: Callable[[Any], list[Any]] = _alone
    """Each worker's value, by rank."""
    lightgbm_network: Mapping[str, Any] = field(default_factory=dict)
    """The options with which LightGBM finds the others."""

    def total(self, value: Any) -> Any:
        return sum(self.gather(value))

    def average(self, rows: Floats, weight: Floats | None = None) -> Floats:
        """The average over all workers' rows."""
        if weight is None:
            return self.total(rows.sum(axis=0)) / self.total(len(rows))
        return self.total((rows.T * weight).sum(axis=-1)) / self.total(weight.sum())

    def sample(self, rows: Array, most: int, seed: int) -> Array:
        """At most `most` of all workers' rows."""
        return np.concatenate(self.gather(rows[sample(len(rows), most // self.size, seed)]))


ALONE = Team()
