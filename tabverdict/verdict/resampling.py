"""A jackknife that leaves out whatever is independent: rows, entities or blocks of time."""

from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Floats, Ints
from tabverdict.metrics import ratio
from tabverdict.verdict.rows import Rows

TIME_BLOCKS = 10
"""Few and long, so that slow swings stay within a block. Student's t pays for how few they are."""


@dataclass(frozen=True)
class Spread:
    """The sampling covariance of several estimates."""

    covariance: Floats
    freedom: float
    """The degrees of freedom with which it is known."""
    method: str
    """What was left out in turn, in words."""


def time_blocks(times: Floats, most: int) -> Ints:
    """Each row's block, from 0 up in time. Blocks are of like size, and keep equal times whole."""
    _, moments, counts = np.unique(times, return_inverse=True, return_counts=True)
    middles = (np.cumsum(counts) - counts / 2) / len(times)
    return np.unique((middles * most).astype(np.intp), return_inverse=True)[1][moments]


def _leave_out(influences: Floats, weight: Floats, units: Ints | None, noun: str) -> Spread:
    shares = weight / weight.sum()
    if units is not None:
        shares = np.bincount(units, shares)
        influences = np.array([np.bincount(units, influence) for influence in influences])
    # A large unit drags the estimate towards itself and so hides part of its own influence.
    # This restores it, and unequal units count as fewer (Bell and McCaffrey, 2002).
    restored = ratio(influences, np.sqrt(np.maximum(1 - shares, 0)))
    freedom = max(1 / np.sum(np.square(shares)) - 1, 1)
    return Spread(restored @ restored.T, freedom, f"{np.count_nonzero(shares):,} {noun}")


def _several(units: Ints, weight: Floats) -> bool:
    return bool(np.ptp(units[weight > 0]) > 0)


def jackknife(rows: Rows, influences: Floats) -> Spread:
    """From `influences` of shape [estimates, rows].

    Rows that all share one entity, or one time, are taken as independent within it: the spread
    then speaks for that entity or time alone, and its method says that rows were left out.
    """
    groupings = {}
    if rows.groups is not None:
        groupings["entities"] = np.unique(rows.groups, return_inverse=True)[1]
    if rows.times is not None:
        groupings["blocks of time"] = time_blocks(rows.times, TIME_BLOCKS)
    groupings = {noun: x for noun, x in groupings.items() if _several(x, rows.weight)}
    spreads = [_leave_out(influences, rows.weight, x, noun) for noun, x in groupings.items()]
    if len(spreads) < 2:
        return spreads[0] if spreads else _leave_out(influences, rows.weight, None, "rows")

    # Two-way clustering: rows that share both an entity and a block were counted twice. Only
    # what time adds to the entities is kept, so that no variance can come out negative.
    by_entity, by_time = spreads
    cells = groupings["entities"] * TIME_BLOCKS + groupings["blocks of time"]
    by_cell = _leave_out(influences, rows.weight, np.unique(cells, return_inverse=True)[1], "")
    sizes, directions = np.linalg.eigh(by_time.covariance - by_cell.covariance)
    return Spread(
        by_entity.covariance + (directions * np.maximum(sizes, 0)) @ directions.T,
        min(by_entity.freedom, by_time.freedom),
        f"{by_entity.method} and {by_time.method}",
    )
