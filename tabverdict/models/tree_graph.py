"""Turn LightGBM's trees into graph nodes that take the same branches."""

import numpy as np

from tabverdict.graph import Graph
from tabverdict.models.tree_text import Tree, read_trees

AT_MOST, MEMBER = 0, 6


def add_trees(graph: Graph, features: str, model_text: str) -> str:
    """Raw scores [rows, outputs] from `features` [rows, n], both as doubles."""
    scores = [_add_sum(graph, features, trees) for trees in read_trees(model_text)]
    return scores[0] if len(scores) == 1 else graph.op("Concat", *scores, axis=1)


def _add_sum(graph: Graph, features: str, trees: list[Tree]) -> str:
    one, no = np.zeros(1, np.int64), np.zeros(1, bool)
    trees = [
        t if len(t.left) else Tree(one, np.zeros(1), {}, no, ~one, ~one - 1, t.leaves.repeat(2))
        for t in trees
    ]
    roots = np.cumsum([0] + [len(t.left) for t in trees])
    first_leaves = np.cumsum([0] + [len(t.leaves) for t in trees])
    node_base, leaf_base = (x[:-1].repeat(np.diff(roots)) for x in (roots, first_leaves))
    left, right = np.concatenate([t.left for t in trees]), np.concatenate([t.right for t in trees])
    modes = np.full(len(left), AT_MOST, np.uint8)
    members = []
    for root, tree in zip(roots, trees):
        for node, codes in tree.members.items():
            modes[root + node] = MEMBER
            members += [*codes.tolist(), np.nan]
    return graph.op(
        "TreeEnsemble",
        features,
        domain="ai.onnx.ml",
        n_targets=1,
        tree_roots=roots[:-1].tolist(),
        nodes_modes=modes,
        nodes_featureids=np.concatenate([t.features for t in trees]).tolist(),
        nodes_splits=np.concatenate([t.thresholds for t in trees]),
        nodes_missing_value_tracks_true=np.concatenate([t.missing_goes_left for t in trees])
        .astype(int)
        .tolist(),
        nodes_trueleafs=(left < 0).astype(int).tolist(),
        nodes_truenodeids=np.where(left < 0, leaf_base + ~left, node_base + left).tolist(),
        nodes_falseleafs=(right < 0).astype(int).tolist(),
        nodes_falsenodeids=np.where(right < 0, leaf_base + ~right, node_base + right).tolist(),
        leaf_targetids=[0] * int(first_leaves[-1]),
        leaf_weights=np.concatenate([t.leaves for t in trees]),
        **({"membership_values": np.array(members, np.float64)} if members else {}),
    )
