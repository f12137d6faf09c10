"""Read the trees out of LightGBM's model text."""

from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Array, Bools, Floats, Ints

# Bits of a node's `decision_type`.
CATEGORICAL, MISSING_GOES_LEFT, SAW_MISSING = 1, 2, 8
# LightGBM reads anything within this distance of zero as zero.
ZERO = float(np.float32(1e-35))


@dataclass(frozen=True)
class Tree:
    """Arrays by node, bar `leaves`. A negative child is the leaf `~child`; node 0 is the root.

    A row goes left if its code is among the node's `members` or, at a node without any, if its
    value is at most the threshold.
    """

    features: Ints
    thresholds: Floats
    members: dict[int, Ints]
    missing_goes_left: Bools
    left: Ints
    right: Ints
    leaves: Floats


def read_trees(model_text: str) -> list[list[Tree]]:
    """For each output, the trees whose leaves add up to its raw score."""
    header, *blocks = map(_fields, model_text.partition("end of trees")[0].split("\nTree="))
    width = int(header["num_tree_per_iteration"])
    scale = width / len(blocks) if "average_output" in header else 1.0
    return [[_tree(block, scale) for block in blocks[output::width]] for output in range(width)]


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _tree(fields: dict[str, str], scale: float) -> Tree:
    def read(key: str, dtype: type) -> Array:
        return np.array(fields.get(key, "").split(), dtype)

    kinds, thresholds = read("decision_type", np.int64), read("threshold", np.float64)
    categorical = kinds & CATEGORICAL > 0
    # A node that met no missing value in training reads one as zero.
    missing_goes_left = np.where(kinds & SAW_MISSING, kinds & MISSING_GOES_LEFT, thresholds >= 0)
    thresholds[thresholds == -ZERO] = np.nextafter(-ZERO, -np.inf)

    # The threshold of a categorical node is the position of its bit set.
    words, bounds = read("cat_threshold", np.uint32), read("cat_boundaries", np.int64) * 32
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    members: dict[int, Ints] = {
        node: bits[bounds[int(position)] : bounds[int(position) + 1]].nonzero()[0]
        for node, position in zip(
            np.flatnonzero(categorical).tolist(), thresholds[categorical].tolist(), strict=True
        )
    }
    return Tree(
        features=read("split_feature", np.int64),
        thresholds=thresholds,
        members=members,
        missing_goes_left=(missing_goes_left > 0) & ~categorical,
        left=read("left_child", np.int64),
        right=read("right_child", np.int64),
        leaves=read("leaf_value", np.float64) * scale,
    )
