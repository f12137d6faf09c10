"""Training trees for absolute error, where LightGBM's own `l1` objective does not serve."""

from collections.abc import Callable

import lightgbm
import numpy as np

from tabverdict.arrays import Floats

Gradients = Callable[[Floats, lightgbm.Dataset], tuple[Floats, Floats]]


def laplace_gradients(labels: Floats, weight: Floats) -> Gradients:
    """For monotone constraints, which `l1` refuses since it rewrites each tree's leaves.

    Fisher scoring of a Laplace likelihood: a step is the error's sign times the mean error.
    """

    def gradients(predictions: Floats, _: lightgbm.Dataset) -> tuple[Floats, Floats]:
        errors = predictions - labels
        return weight * np.sign(errors) * np.average(np.abs(errors), weights=weight), weight

    return gradients


def set_leaves_to_medians(
    booster: lightgbm.Booster, features: Floats, labels: Floats, weight: Floats
) -> None:
    """Of a forest's newest tree. Under `l1` it would split only around the overall median."""
    tree = booster.current_iteration() - 1
    threads = booster.params["num_threads"]
    leaves = np.ravel(booster.predict(features, tree, 1, pred_leaf=True, num_threads=threads))
    order = np.lexsort((labels, leaves))
    totals = np.bincount(leaves, weight)
    filled = np.flatnonzero(totals)
    middles = np.searchsorted(np.cumsum(weight[order]), (np.cumsum(totals) - totals / 2)[filled])
    for leaf, median in zip(filled.tolist(), labels[order[middles]].tolist(), strict=True):
        booster.set_leaf_output(tree, leaf, median)
