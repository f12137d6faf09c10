"""Turn LightGBM's trees into graph nodes that reach the same leaves, by the faster of two ways."""

import math
import statistics

from tabverdict.graph import Graph
from tabverdict.models.trees.leaf_masks import WORD_BITS, LeafMasks
from tabverdict.models.trees.model_text import Tree, read_trees
from tabverdict.models.trees.traversal import add_walk

# Rough nanoseconds a row in onnxruntime. Only their ratios matter.
WALK_PER_LEVEL = 4.5
MASKS_PER_TREE, MASKS_PER_WORD, MASKS_PER_FEATURE = 2.0, 0.7, 20.0

MAX_MASKED_TREES = 8192
"""Masks hold several values of 8 bytes for each tree and each row of a batch."""


def add_trees(graph: Graph, features: str, model_text: str) -> str:
    """Raw scores [rows, outputs] from `features` [rows, n], both as doubles.

    A categorical feature holds a code from 0 up, or NaN.
    """
    outputs = read_trees(model_text)
    masks = _masks_if_faster(outputs)
    return masks.add_to(graph, features) if masks else add_walk(graph, features, outputs)


def _masks_if_faster(outputs: list[list[Tree]]) -> LeafMasks | None:
    leaves = [len(tree.leaves) for trees in outputs for tree in trees]
    if not 1 < max(leaves) <= WORD_BITS or len(leaves) > MAX_MASKED_TREES:
        return None
    masks = LeafMasks(outputs)
    walking = WALK_PER_LEVEL * len(leaves) * math.log2(statistics.fmean(leaves))
    masking = MASKS_PER_TREE * masks.places + sum(
        MASKS_PER_WORD * masks.words + MASKS_PER_FEATURE * len(group) for group in masks.groups
    )
    return masks if masking < walking and masks.fits_in_memory else None
