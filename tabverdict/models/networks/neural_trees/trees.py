"""The weights and shapes of oblique trees, packed into flat tables.

Inner nodes are numbered level by level across all trees, and leaves follow them. Trees are sorted
deepest first, so tree `t` has root `t` and those that reach a level are always the first few.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

LEAF_SPREAD = 0.05


class Routed(NamedTuple):
    """What every way of routing a batch returns."""

    scores: Tensor
    """[rows, outputs]"""
    visited: Tensor
    """[visited]: the inner nodes that the batch reached, in ascending order."""
    flows: Tensor
    """[visited, 2]: how many rows each sent left and right. Both hold only in training."""


class Trees(nn.Module):
    """A node sends a row left when `nodes[node] @ x` is positive. `x[0]` is 1, for the bias."""

    depths: Tensor  # [trees]
    widths: Tensor  # [trees]: the length of the prefix of x that each reads
    temperatures: Tensor  # [trees]
    masks: Tensor  # [trees, width]: 1 within that prefix
    branches: Tensor  # [nodes, 2]: each node's left and right child
    owners: Tensor  # [nodes + leaves]: the tree of each
    levels: Tensor  # [nodes]

    def __init__(self, depths: Tensor, widths: Tensor, temperatures: Tensor, outputs: int) -> None:
        super().__init__()
        order = depths.argsort(descending=True, stable=True)
        depths, widths, temperatures = depths[order], widths[order], temperatures[order]
        self.trees_at_level = [int((depths > level).sum()) for level in range(int(depths[0]))]
        self.nodes_at_level = [trees << level for level, trees in enumerate(self.trees_at_level)]
        self.node_count = sum(self.nodes_at_level)
        branches, owners = _link(self.nodes_at_level)
        shapes = {
            "depths": depths,
            "widths": widths,
            "temperatures": temperatures,
            "masks": (torch.arange(int(widths.max())) < widths[:, None]).float(),
            "branches": branches,
            "owners": owners,
            "levels": torch.repeat_interleave(torch.tensor(self.nodes_at_level)),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, shape)

        bounds = (self.masks / widths[:, None].sqrt())[owners[: self.node_count]]
        self.nodes = nn.Parameter(torch.empty_like(bounds).uniform_(-1, 1).mul_(bounds))
        self.leaves = nn.Parameter(LEAF_SPREAD * torch.randn(int((1 << depths).sum()), outputs))
        self.tree_weights = nn.Parameter(torch.full((len(depths),), 1 / len(depths)))


def _link(nodes_at_level: list[int]) -> tuple[Tensor, Tensor]:
    """Each node's children, and the tree that owns each node and leaf."""
    next_node, next_leaf = nodes_at_level[0], sum(nodes_at_level)
    branches, node_owners, leaf_owners = [], [torch.arange(next_node)], []
    for count, inner in zip(nodes_at_level, [*nodes_at_level[1:], 0], strict=True):
        leaves = 2 * count - inner
        branches += [next_node + torch.arange(inner), next_leaf + torch.arange(leaves)]
        owners = node_owners[-1].repeat_interleave(2)
        node_owners.append(owners[:inner])
        leaf_owners.append(owners[inner:])
        next_node, next_leaf = next_node + inner, next_leaf + leaves
    return torch.cat(branches).view(-1, 2), torch.cat(node_owners + leaf_owners)
