"""Names for the kinds of array that cross module borders, and two ways to sample them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def sample(rows: int, most: int, seed: int) -> Ints:
    """At most `most` positions below `rows`, ascending."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


def pooled_quantiles(values: Floats, shares: ArrayLike, min_count: int) -> Floats:
    """Quantiles, without NaNs, that give away no value of fewer than `min_count` rows.

    Such a value yields to the mean of the `min_count` around it (microaggregation).
    """
    ordered = np.sort(values[~np.isnan(values)])
    if len(ordered) < min_count:
        return np.full(np.shape(shares), np.nan)
    places = np.minimum(np.multiply(shares, len(ordered)).astype(np.intp), len(ordered) - 1)
    exact = ordered[places]
    holders = np.searchsorted(ordered, exact, "right") - np.searchsorted(ordered, exact)
    starts = np.clip(places - min_count // 2, 0, len(ordered) - min_count)
    means = (ordered[starts[..., None] + np.arange(min_count)] / min_count).sum(axis=-1)
    return np.where(holders >= min_count, exact, means)
