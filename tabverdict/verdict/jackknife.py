"""A jackknife that leaves out whatever is independent: rows, entities or blocks of time."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from tabverdict.arrays import Array, Floats, Ints
from tabverdict.metrics import ratio
from tabverdict.verdict.scoring import ScoredRows

TIME_BLOCKS = 12
"""Few and long, so that slow drift stays within a block. Student's t allows for their number."""


@dataclass(frozen=True)
class SamplingError:
    """The sampling covariance of several estimates."""

    covariance: Floats
    dof: float
    """Degrees of freedom."""
    method: str
    """What was left out in turn, in words."""


def _elapsed(times: Floats) -> Floats:
    """Each row's mid-rank in time, from 0 to 1."""
    return np.asarray((rankdata(times) - 0.5) / len(times))


def time_blocks(times: Floats, most: int) -> Ints:
    """Each row's block, from 0 up in time. Blocks are of like size, and keep equal times whole."""
    return np.unique((_elapsed(times) * most).astype(np.intp), return_inverse=True)[1]


def _leave_one_out(
    influences: Floats, weight: Floats, clusters: Ints | None, noun: str
) -> SamplingError:
    shares = weight / weight.sum()
    if clusters is not None:
        shares = np.bincount(clusters, shares)
        influences = np.array([np.bincount(clusters, influence) for influence in influences])
    # Bell and McCaffrey's (2002) leverage correction: a large cluster pulls the estimate towards
    # itself, which hides some of its influence. Unequal clusters also count as fewer.
    corrected = ratio(influences, np.sqrt(np.maximum(1 - shares, 0)))
    dof = max(1 / np.sum(np.square(shares)) - 1, 1)
    return SamplingError(corrected @ corrected.T, dof, f"{np.count_nonzero(shares):,} {noun}")


def _tapered_blocks(influences: Floats, weight: Floats, times: Floats) -> SamplingError:
    """A tapered block jackknife: overlapping blocks of time, with cosine weights.

    A sharp edge separates correlated rows, and so makes the intervals too narrow.
    """
    position = _elapsed(times) * (TIME_BLOCKS - 1)
    earlier = position.astype(np.intp)
    # The squares of a row's two weights add up to one, so that each row counts once.
    leaving, entering = (taper((position - earlier) * np.pi / 2) for taper in (np.cos, np.sin))

    def by_block(in_earlier: Floats, in_later: Floats) -> Floats:
        sums = np.bincount(earlier, in_earlier, TIME_BLOCKS)
        return np.asarray(sums + np.bincount(earlier + 1, in_later, TIME_BLOCKS))

    sums = np.array([by_block(x * leaving, x * entering) for x in influences])
    # The covariance that the blocks' sums would have if rows were independent gives the share
    # of the variance that centring hides, and Satterthwaite's degrees of freedom.
    shares = weight / weight.sum()
    sizes = by_block(shares * leaving, shares * entering)
    overlap = np.bincount(earlier, shares * leaving * entering, TIME_BLOCKS - 1)
    expected = np.diag(by_block(shares * leaving**2, shares * entering**2))
    expected += np.diag(overlap, 1) + np.diag(overlap, -1) - np.outer(sizes, sizes)
    visible = np.trace(expected)
    dof = max(float(visible**2 / np.sum(np.square(expected))), 1)
    blocks = min(np.count_nonzero(sizes), len(np.unique(position)))
    return SamplingError(sums @ sums.T / visible, dof, f"{blocks} blocks of time")


def _several(clusters: Array, weight: Floats) -> bool:
    return bool(np.ptp(clusters[weight > 0]) > 0)


def jackknife(rows: ScoredRows, influences: Floats) -> SamplingError:
    """From `influences` of shape [estimates, rows].

    Rows that all share one entity, or one time, are taken as independent within it: the spread
    then speaks for that entity or time alone, and its method says that rows were left out.
    """
    entities = times = None
    if rows.groups is not None and _several(rows.groups, rows.weight):
        entities = np.unique(rows.groups, return_inverse=True)[1]
    if rows.times is not None and _several(rows.times, rows.weight):
        times = rows.times
    if times is None:
        noun = "rows" if entities is None else "entities"
        return _leave_one_out(influences, rows.weight, entities, noun)
    by_time = _tapered_blocks(influences, rows.weight, times)
    if entities is None:
        return by_time

    # Two-way clustering: rows that share both an entity and a block were counted twice. Only
    # what time adds to the entities is kept, so that no variance can come out negative.
    by_entity = _leave_one_out(influences, rows.weight, entities, "entities")
    pairs = entities * TIME_BLOCKS + time_blocks(times, TIME_BLOCKS)
    by_pair = _leave_one_out(influences, rows.weight, np.unique(pairs, return_inverse=True)[1], "")
    sizes, directions = np.linalg.eigh(by_time.covariance - by_pair.covariance)
    return SamplingError(
        by_entity.covariance + (directions * np.maximum(sizes, 0)) @ directions.T,
        min(by_entity.dof, by_time.dof),
        f"{by_entity.method} and {by_time.method}",
    )
