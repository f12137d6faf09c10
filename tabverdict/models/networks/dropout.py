"""Dropout without drawing a random number for every unit at every step."""

import torch
from torch import Tensor, nn

POOL_MASKS = 4


class Dropout(nn.Module):
    """Cuts each mask from one random pool, at a random place.

    On a CPU, torch's own dropout takes a quarter of a small network's training step.
    """

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share, self.pool = share, torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.share:
            return x
        size = x.numel()
        if len(self.pool) < 2 * size:
            kept = torch.rand(POOL_MASKS * size) >= self.share
            self.pool = kept.to(x) / (1 - self.share)
        start = int(torch.randint(len(self.pool) - size, ()))
        return x * self.pool[start : start + size].view(x.shape)
