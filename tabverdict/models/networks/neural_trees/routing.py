"""Routing in plain torch: what is exported, and what runs on CUDA."""

import torch
from torch import Tensor
from torch.nn import functional

from tabverdict.models.networks.neural_trees.trees import Routed, Trees


def route_soft(trees: Trees, x: Tensor) -> Routed:
    """Every row of `x` [rows, width] reaches every leaf, in proportion to its sigmoids."""
    gains = (trees.masks / trees.temperatures[:, None])[trees.owners[: trees.node_count]]
    # Rows come last, so that every product below runs over contiguous memory.
    left = torch.sigmoid((trees.nodes * gains) @ x.T).unsqueeze(1)
    turns = torch.cat([left, 1 - left], 1).split(trees.nodes_at_level)
    reach, arrivals, flows = None, [], []
    counts = zip(trees.nodes_at_level, [*trees.nodes_at_level[1:], 0], strict=True)
    for turn, (count, inner) in zip(turns, counts, strict=True):
        reach = turn if reach is None else reach * turn
        flows.append(reach.sum(2))
        reach = reach.reshape(2 * count, 1, -1)
        if inner < 2 * count:
            arrivals.append(reach[inner:])
            reach = reach[:inner]
    values = trees.leaves * trees.tree_weights[trees.owners[trees.node_count :], None]
    scores = torch.cat(arrivals).flatten(1).T @ values
    return Routed(scores, torch.arange(trees.node_count, device=x.device), torch.cat(flows))


def route_hard(trees: Trees, x: Tensor) -> Routed:
    """Every row of `x` [rows, width] follows one path in each tree.

    In training, each turn also sends a scout down the other branch. A scout has no mass, but its
    mass has the sigmoid's gradient, which makes this the straight-through estimator.
    """
    x = (x[:, None] * trees.masks).unsqueeze(3)
    # [rows, trees, walkers]. The row itself is walker 0.
    at = torch.zeros_like(x[:, :, 0], dtype=torch.long) + trees.owners[: x.shape[1], None]
    mass = torch.ones_like(x[:, :, 0])
    reach = torch.zeros_like(trees.owners, dtype=x.dtype)
    scores = x.new_zeros(())
    for count, deeper in zip(trees.trees_at_level, [*trees.trees_at_level[1:], 0], strict=True):
        logit = (functional.embedding(at[..., :1], trees.nodes, sparse=True) @ x).squeeze(3)
        if trees.training:
            at, mass = _turn_with_scouts(trees, x, logit, at, mass)
            reach = reach.index_add(0, at.flatten(), mass.flatten())
        else:
            at = trees.branches.flatten()[2 * at + (logit <= 0).long()]
        if deeper < count:
            values = _leaf_values(trees, at[:, deeper:] - trees.node_count, mass[:, deeper:])
            scores = scores + (values * trees.tree_weights[deeper:count, None]).sum(1)
            x, at, mass = x[:, :deeper], at[:, :deeper], mass[:, :deeper]
    flows = reach[trees.branches]
    visited = flows.sum(1).nonzero()[:, 0]
    return Routed(scores, visited, flows[visited])


def _turn_with_scouts(
    trees: Trees, x: Tensor, logit: Tensor, at: Tensor, mass: Tensor
) -> tuple[Tensor, Tensor]:
    """Move every walker down a level, and add a scout at the branch that the row passed up."""
    with torch.no_grad():
        scout_logits = (trees.nodes[at[..., 1:]] @ x).squeeze(3)
        sides = torch.cat([logit <= 0, scout_logits <= 0, logit > 0], 2).long()
    at = trees.branches[torch.cat([at, at[..., :1]], 2), sides]
    temperatures = trees.temperatures[: at.shape[1], None]
    taken = torch.sigmoid(torch.where(logit > 0, logit, -logit) / temperatures)
    nudge = taken - taken.detach()
    return at, torch.cat([mass[..., :1] + nudge, mass[..., 1:], -nudge], 2)


def _leaf_values(trees: Trees, leaves: Tensor, mass: Tensor) -> Tensor:
    """[rows, trees, outputs] from the leaf and the mass of each walker."""
    values = functional.embedding(leaves[..., 0], trees.leaves, sparse=True)
    if not trees.training:
        return values
    scouted = trees.leaves.detach()[leaves[..., 1:]]
    return mass[..., :1] * values + (mass[..., 1:, None] * scouted).sum(2)
