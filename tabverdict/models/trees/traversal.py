"""Score trees by walking them, with onnxruntime's own operator."""

from dataclasses import replace

import numpy as np

from tabverdict.arrays import Array
from tabverdict.graph import Graph
from tabverdict.models.trees.model_text import Tree

# The operator's codes for a node's test.
AT_MOST, MEMBER = 0, 6


def add_walk(graph: Graph, features: str, outputs: list[list[Tree]]) -> str:
    """The sum of each output's trees, as doubles [rows, outputs]."""
    trees = [_with_a_root(tree) for group in outputs for tree in group]
    node_counts = [len(tree.left) for tree in trees]
    leaf_counts = [len(tree.leaves) for tree in trees]
    roots, first_leaves = (np.cumsum([0, *counts[:-1]]) for counts in (node_counts, leaf_counts))
    targets = np.arange(len(outputs)).repeat([len(group) for group in outputs])

    def joined(field: str) -> Array:
        return np.concatenate([getattr(tree, field) for tree in trees])

    def numbered(children: Array) -> Array:
        leaves = first_leaves.repeat(node_counts) + ~children
        return np.where(children < 0, leaves, roots.repeat(node_counts) + children)

    left, right = joined("left"), joined("right")
    modes = np.full(len(left), AT_MOST, np.uint8)
    members: list[float] = []
    for root, tree in zip(roots, trees, strict=True):
        for node, codes in tree.members.items():
            modes[root + node] = MEMBER
            members += [*codes.tolist(), np.nan]
    lists = {
        "tree_roots": roots,
        "nodes_featureids": joined("features"),
        "nodes_missing_value_tracks_true": joined("missing_goes_left"),
        "nodes_trueleafs": left < 0,
        "nodes_truenodeids": numbered(left),
        "nodes_falseleafs": right < 0,
        "nodes_falsenodeids": numbered(right),
        "leaf_targetids": targets.repeat(leaf_counts),
    }
    return graph.op(
        "TreeEnsemble",
        features,
        domain="ai.onnx.ml",
        n_targets=len(outputs),
        nodes_modes=modes,
        nodes_splits=joined("thresholds"),
        leaf_weights=joined("leaves"),
        membership_values=np.array(members) if members else None,
        **{name: values.astype(np.int64).tolist() for name, values in lists.items()},
    )


def _with_a_root(tree: Tree) -> Tree:
    """The operator starts from a node, so a lone leaf becomes two equal ones."""
    if len(tree.leaves) > 1:
        return tree
    return replace(
        tree,
        features=np.array([0]),
        thresholds=np.array([0.0]),
        missing_goes_left=np.array([False]),
        left=np.array([~0]),
        right=np.array([~1]),
        leaves=tree.leaves.repeat(2),
    )
