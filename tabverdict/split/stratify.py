"""Stratified random assignment of rows to sides (folds, or train and test).

A *unit* is a set of rows that must stay on one side: an entity, or a row and its duplicates.
"""

import numpy as np

from tabverdict.arrays import Floats, Ints

# A unit above this share of the smallest side could unbalance it, so it is placed on its own.
LARGE_UNIT_SHARE = 0.1
UNASSIGNED = -1


def stratify(strata: Ints, units: Ints | None, shares: Floats, seed: int) -> Ints:
    """Each row's side, as an index into `shares`. A unit takes the lowest stratum of its rows."""
    # Rows are shuffled, not units, so that one more duplicate moves few other rows.
    order = np.random.default_rng(seed).permutation(len(strata))
    given = np.full(len(strata), UNASSIGNED, np.int8)
    return stratify_in_order(strata, units, shares, order, given)


def stratify_in_order(
    strata: Ints, units: Ints | None, shares: Floats, order: Ints, given: Ints
) -> Ints:
    """A unit keeps the side that is `given` for its first row, and the others fill the shares."""
    if units is None:
        return _assign_strata(order, strata, np.ones(len(strata), np.int8), shares, given)
    _, first_rows, unit_of = np.unique(units, return_index=True, return_inverse=True)
    first_of_unit = first_rows[unit_of]
    lowest = strata.copy()
    np.minimum.at(lowest, first_of_unit, strata)
    sizes = np.bincount(first_of_unit, minlength=len(strata))
    return _assign_strata(order[sizes[order] > 0], lowest, sizes, shares, given)[first_of_unit]


def _assign_strata(order: Ints, strata: Ints, sizes: Ints, shares: Floats, given: Ints) -> Ints:
    sides = np.zeros(len(strata), np.int8)
    assigned = np.zeros(len(shares))
    by_stratum = order[np.argsort(strata[order], kind="stable")]
    for members in np.split(by_stratum, np.flatnonzero(np.diff(strata[by_stratum])) + 1):
        sides[members] = _assign_in_order(sizes[members], shares, assigned, given[members])
        assigned += np.bincount(sides[members], sizes[members], len(shares))
    if not assigned.all():
        # There are too few units for every stratum to reach every side.
        sides[order] = _assign_in_order(sizes[order], shares, np.zeros(len(shares)), given[order])
    return sides


def _assign_in_order(sizes: Ints, shares: Floats, assigned_before: Floats, given: Ints) -> Ints:
    wanted = shares * sizes.sum()
    sides, free = given.copy(), given == UNASSIGNED
    filled = np.bincount(given[~free], sizes[~free], len(shares)).astype(np.float64)
    large = free & (sizes > LARGE_UNIT_SHARE * wanted.min())
    for unit in np.flatnonzero(large):
        # Sainte-Laguë apportionment. Ties go to the side that earlier strata left smallest.
        fullness = (filled + sizes[unit] / 2) / shares
        sides[unit] = np.lexsort((assigned_before / shares, fullness))[0]
        filled[sides[unit]] += sizes[unit]
    if (rest := free & ~large).any():
        small = sizes[rest]
        room = np.cumsum(np.maximum(wanted - filled, 0))
        midpoints = (np.cumsum(small) - small / 2) / small.sum()
        sides[rest] = np.searchsorted(room / room[-1], midpoints)
    return sides
