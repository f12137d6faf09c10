"""Hard routing on the CPU: `routing.route_hard` with its gradient written out.

The innermost loops run over rows. Their walks are independent, so the processor overlaps them.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from tabverdict.arrays import Array
from tabverdict.models.networks.neural_trees.jit import jit
from tabverdict.models.networks.neural_trees.trees import Routed, Trees

compiled = jit(fastmath={"reassoc", "contract"}, error_model="numpy")


def route_hard(trees: Trees, x: Tensor) -> Routed:
    return Routed(*_HardRouting.apply(trees, x, trees.nodes, trees.leaves, trees.tree_weights))


class _HardRouting(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, trees: Trees, x: Tensor, nodes: Tensor, leaves: Tensor, tree_weights: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        inputs = (x, nodes, leaves, tree_weights, trees.branches, trees.depths, trees.widths)
        arrays = tuple(tensor.detach().contiguous().numpy() for tensor in inputs)
        scores, paths, logits = _descend(*arrays)
        if not trees.training:
            return torch.from_numpy(scores), torch.empty(0), torch.empty(0, 2)
        counts = _count(paths, trees.depths.numpy(), len(trees.owners))
        reached = np.flatnonzero(counts > 0)
        visited = reached[: reached.searchsorted(trees.node_count)]
        flows = counts.take(trees.branches.numpy().take(visited, axis=0)).astype(np.float32)
        context.saved = trees, arrays, paths, logits, reached, len(visited)
        return torch.from_numpy(scores), torch.from_numpy(visited), torch.from_numpy(flows)

    @staticmethod
    def backward(
        context: Any, d_scores: Tensor, _: Tensor, d_flows: Tensor
    ) -> tuple[Tensor | None, ...]:
        trees, arrays, paths, logits, reached, visited = context.saved
        # Gradients are kept for what the batch reached. Slot 0 stands for everything else.
        slots = np.zeros(len(trees.owners), np.int32)
        slots[reached] = np.arange(1, len(reached) + 1)
        temperatures = trees.temperatures[:, None, None]
        turns = torch.sigmoid(torch.from_numpy(logits).abs() / temperatures)
        slopes = turns * (1 - turns) / temperatures
        d_flows = torch.nn.functional.pad(d_flows, (0, 0, 1, 0))
        upstream = (tensor.contiguous().numpy() for tensor in (d_scores, d_flows, slopes))
        gradients = _ascend(*arrays, *upstream, paths, slots, len(reached) - visited)
        d_x, d_nodes, d_leaves, d_tree_weights = map(torch.from_numpy, gradients)
        return (
            None,
            d_x,
            _sparse(reached[:visited], d_nodes, trees.nodes),
            _sparse(reached[visited:] - trees.node_count, d_leaves, trees.leaves),
            d_tree_weights,
        )


def _sparse(rows: Array, values: Tensor, like: Tensor) -> Tensor:
    return torch.sparse_coo_tensor(
        torch.from_numpy(rows)[None], values, like.shape, is_coalesced=True, check_invariants=False
    )


@numba.njit(inline="always")
def _dot(nodes: Array, node: int, x: Array, row: int, width: int) -> np.float32:
    total = np.float32(0)
    for column in range(np.uint64(width)):
        total += nodes[np.uint64(node), column] * x[np.uint64(row), column]
    return total


@compiled
def _descend(
    x: Array,
    nodes: Array,
    leaves: Array,
    tree_weights: Array,
    branches: Array,
    depths: Array,
    widths: Array,
) -> tuple[Array, Array, Array]:
    """The scores, and each row's nodes and logits as [trees, levels, rows]."""
    rows = len(x)
    scores = np.zeros((rows, leaves.shape[1]), np.float32)
    paths = np.empty((len(depths), depths[0] + 1, rows), np.int32)
    logits = np.zeros((len(depths), depths[0], rows), np.float32)
    for tree in range(len(depths)):
        path, depth, width = paths[tree], depths[tree], widths[tree]
        for row in range(rows):
            path[0, row] = tree
        for level in range(depth):
            for row in range(rows):
                logit = _dot(nodes, path[level, row], x, row, width)
                logits[tree, level, row] = logit
                path[level + 1, row] = branches[path[level, row], np.uint64(logit <= 0)]
        for row in range(rows):
            leaf = path[depth, row] - len(nodes)
            for output in range(leaves.shape[1]):
                scores[row, output] += tree_weights[tree] * leaves[leaf, output]
    return scores, paths, logits


@compiled
def _count(paths: Array, depths: Array, size: int) -> Array:
    """How many rows reach each node and leaf."""
    counts = np.zeros(size, np.int32)
    for tree in range(len(depths)):
        for level in range(depths[tree] + 1):
            for row in range(paths.shape[2]):
                counts[paths[tree, level, row]] += 1
    return counts


@compiled
def _ascend(
    x: Array,
    nodes: Array,
    leaves: Array,
    tree_weights: Array,
    branches: Array,
    depths: Array,
    widths: Array,
    d_scores: Array,
    d_flows: Array,
    slopes: Array,
    paths: Array,
    slots: Array,
    leaves_reached: int,
) -> tuple[Array, Array, Array, Array]:
    """The gradients of `x`, the nodes and leaves reached, and the tree weights.

    A logit's gradient is its sigmoid's slope times the loss's change between two walks: the one
    that the row took from that node on, and a scout's, which starts down the other branch.
    """
    rows, outputs = d_scores.shape
    d_x = np.zeros(x.shape, np.float32)
    d_nodes = np.zeros((len(d_flows) - 1, x.shape[1]), np.float32)
    d_leaves = np.zeros((leaves_reached, outputs), np.float32)
    d_tree_weights = np.zeros(len(depths), np.float32)
    scouts = np.empty(rows, np.int64)
    taken, scouted = np.empty(rows, np.float32), np.empty(rows, np.float32)
    for tree in range(len(depths)):
        path, depth, width, weight = paths[tree], depths[tree], widths[tree], tree_weights[tree]
        for row in range(rows):
            leaf = path[depth, row]
            worth = _dot(leaves, leaf - len(nodes), d_scores, row, outputs)
            d_tree_weights[tree] += worth
            taken[row] = weight * worth
            for output in range(outputs):
                d_leaves[slots[leaf] - len(d_flows), output] += weight * d_scores[row, output]
        for level in range(depth - 1, -1, -1):
            for row in range(rows):
                node = path[level, row]
                side = path[level + 1, row] - branches[node, 0]
                taken[row] += d_flows[slots[node], side]
                scouted[row] = d_flows[slots[node], 1 - side]
                scouts[row] = branches[node, 1 - side]
            for _ in range(level + 1, depth):
                for row in range(rows):
                    node = scouts[row]
                    side = np.int64(_dot(nodes, node, x, row, width) <= 0)
                    scouted[row] += d_flows[slots[node], side]
                    scouts[row] = branches[node, side]
            for row in range(rows):
                node = path[level, row]
                worth = _dot(leaves, scouts[row] - len(nodes), d_scores, row, outputs)
                sign = np.float32(1 - 2 * (path[level + 1, row] - branches[node, 0]))
                change = taken[row] - scouted[row] - weight * worth
                d_logit = sign * slopes[tree, level, row] * change
                slot = slots[node] - 1
                for column in range(np.uint64(width)):
                    d_nodes[slot, column] += d_logit * x[row, column]
                    d_x[row, column] += d_logit * nodes[node, column]
    return d_x, d_nodes, d_leaves, d_tree_weights
