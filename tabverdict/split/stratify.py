"""Deal rows to sides at random, keeping units whole and each stratum in proportion."""

import numpy as np

from tabverdict.arrays import Floats, Ints

# A unit above this share of the smallest side could unbalance it, so it is placed on its own.
HEAVY_SHARE = 0.1


def deal(strata: Ints, units: Ints | None, shares: Floats, seed: int) -> Ints:
    """Each row's side, as an index into `shares`. A unit takes the lowest stratum of its rows."""
    # Lots are drawn by row and not by unit, so that one more duplicate moves few other rows.
    order = np.random.default_rng(seed).permutation(len(strata))
    if units is None:
        return _deal_strata(order, strata, np.ones(len(strata), np.int8), shares)
    _, first_rows, unit_of = np.unique(units, return_index=True, return_inverse=True)
    leaders = first_rows[unit_of]
    lowest = strata.copy()
    np.minimum.at(lowest, leaders, strata)
    sizes = np.bincount(leaders, minlength=len(strata))
    return _deal_strata(order[sizes[order] > 0], lowest, sizes, shares)[leaders]


def _deal_strata(order: Ints, strata: Ints, sizes: Ints, shares: Floats) -> Ints:
    sides = np.zeros(len(strata), np.int8)
    dealt = np.zeros(len(shares))
    by_stratum = order[np.argsort(strata[order], kind="stable")]
    for members in np.split(by_stratum, np.flatnonzero(np.diff(strata[by_stratum])) + 1):
        sides[members] = _deal_in_order(sizes[members], shares, dealt)
        dealt += np.bincount(sides[members], sizes[members], len(shares))
    if not dealt.all():
        # There are too few units for every stratum to reach every side.
        sides[order] = _deal_in_order(sizes[order], shares, np.zeros(len(shares)))
    return sides


def _deal_in_order(sizes: Ints, shares: Floats, dealt_before: Floats) -> Ints:
    wanted = shares * sizes.sum()
    sides = np.zeros(len(sizes), np.int8)
    filled = np.zeros(len(shares))
    heavy = sizes > HEAVY_SHARE * wanted.min()
    for unit in np.flatnonzero(heavy):
        # Sainte-Laguë's method. Ties go to the side that the other strata left shortest.
        fullness = (filled + sizes[unit] / 2) / shares
        sides[unit] = np.lexsort((dealt_before / shares, fullness))[0]
        filled[sides[unit]] += sizes[unit]
    if not heavy.all():
        light = sizes[~heavy]
        room = np.cumsum(np.maximum(wanted - filled, 0))
        midpoints = (np.cumsum(light) - light / 2) / light.sum()
        sides[~heavy] = np.searchsorted(room / room[-1], midpoints)
    return sides
