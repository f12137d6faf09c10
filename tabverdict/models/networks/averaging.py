"""Keep the workers' copies of a network equal.

DistributedDataParallel cannot: it takes sparse gradients from embeddings only, and hard
routing's kernel gives them for the trees' nodes and leaves too.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, distributed, nn

from tabverdict.training.team import Team


@torch.no_grad()
def average_gradients(network: nn.Module, team: Team) -> None:
    if team.size > 1:
        _average((p.grad for p in network.parameters() if p.grad is not None), team.size)


@torch.no_grad()
def average_statistics(network: nn.Module, team: Team) -> None:
    """Batch norm's running mean and variance, which each worker takes from its own rows."""
    if team.size > 1:
        _average((x for name, x in network.named_buffers() if ".running_" in name), team.size)


def _average(tensors: Iterable[Tensor], workers: int) -> None:
    dense = []
    for tensor in tensors:
        if tensor.is_sparse:
            distributed.all_reduce(tensor.div_(workers))
        else:
            dense.append(tensor)
    if dense:
        # One message for all of them, since a round trip costs more than a small layer's step.
        flat = torch.cat([tensor.flatten() for tensor in dense]).div_(workers)
        distributed.all_reduce(flat)
        for tensor, part in zip(dense, flat.split([x.numel() for x in dense]), strict=True):
            tensor.copy_(part.view(tensor.shape))
