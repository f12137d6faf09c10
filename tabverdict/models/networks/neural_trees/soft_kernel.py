"""Soft routing on the CPU: `routing.route_soft` with its gradient written out.

At a few hundred rows a step, autograd's bookkeeping would cost more than the arithmetic.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tabverdict.arrays import Array
from tabverdict.models.networks.neural_trees.jit import jit
from tabverdict.models.networks.neural_trees.trees import Routed, Trees


def route_soft(trees: Trees, x: Tensor) -> Routed:
    scores, flows = _SoftRouting.apply(trees, x, trees.nodes, trees.leaves, trees.tree_weights)
    return Routed(scores, torch.arange(trees.node_count), flows)


class _SoftRouting(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, trees: Trees, x: Tensor, nodes: Tensor, leaves: Tensor, tree_weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        count = trees.node_count
        gains = (trees.masks / trees.temperatures[:, None]).index_select(0, trees.owners[:count])
        weights = nodes * gains
        left = torch.mm(weights, x.T).sigmoid_()
        spread = _spread(left.numpy(), trees.branches.numpy(), len(tree_weights))
        reach, flows = map(torch.from_numpy, spread)
        shares = tree_weights.index_select(0, trees.owners[count:])[:, None]
        context.saved = trees, x, gains, weights, left, reach, leaves, shares
        return torch.mm((leaves * shares).T, reach[count:]).T, flows

    @staticmethod
    def backward(context: Any, d_scores: Tensor, d_flows: Tensor) -> tuple[Tensor | None, ...]:
        trees, x, gains, weights, left, reach, leaves, shares = context.saved
        count = trees.node_count
        d_values = torch.mm(reach[count:], d_scores)
        d_reach = torch.empty_like(reach)
        torch.mm(leaves * shares, d_scores.T, out=d_reach[count:])
        arrays = (d_reach, d_flows.contiguous(), left, reach, trees.branches)
        d_logits = torch.from_numpy(_gather(*(array.numpy() for array in arrays)))
        d_tree_weights = torch.zeros_like(trees.temperatures)
        d_tree_weights.index_add_(0, trees.owners[count:], (d_values * leaves).sum(1))
        d_x, d_nodes = torch.mm(d_logits.T, weights), torch.mm(d_logits, x).mul_(gains)
        return None, d_x, d_nodes, d_values * shares, d_tree_weights


@jit(fastmath={"reassoc", "contract"})
def _spread(left: Array, branches: Array, roots: int) -> tuple[Array, Array]:
    """The share of each row that reaches each node and leaf, and each node's flows."""
    count, rows = left.shape
    reach = np.empty((roots + 2 * count, rows), np.float32)
    for root in range(roots):
        for row in range(rows):
            reach[root, row] = 1
    flows = np.empty((count, 2), np.float32)
    for node in range(count):
        here, turn = reach[node], left[node]
        first, second = reach[branches[node, 0]], reach[branches[node, 1]]
        went_left = went_right = np.float32(0)
        for row in range(rows):
            share = here[row] * turn[row]
            rest = here[row] - share
            first[row], second[row] = share, rest
            went_left += share
            went_right += rest
        flows[node, 0], flows[node, 1] = went_left, went_right
    return reach, flows


@jit(fastmath={"contract"})
def _gather(d_reach: Array, d_flows: Array, left: Array, reach: Array, branches: Array) -> Array:
    """Carry `d_reach` from the leaves up to the roots, and return the logits' gradient."""
    count, rows = left.shape
    d_logits = np.empty((count, rows), np.float32)
    for node in range(count - 1, -1, -1):
        d_first, d_second = d_reach[branches[node, 0]], d_reach[branches[node, 1]]
        d_left, d_right = d_flows[node, 0], d_flows[node, 1]
        here, turn, d_here, d_logit = reach[node], left[node], d_reach[node], d_logits[node]
        for row in range(rows):
            right = d_second[row] + d_right
            gain = turn[row] * (d_first[row] + d_left - right)
            d_here[row] = right + gain
            d_logit[row] = here[row] * gain * (np.float32(1) - turn[row])
    return d_logits
