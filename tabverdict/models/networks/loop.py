"""The one training loop: AdamW under a cosine schedule."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed
from torch.optim.lr_scheduler import LambdaLR

from tabverdict.arrays import Floats
from tabverdict.models.learner import Job
from tabverdict.models.networks.network import Network
from tabverdict.models.networks.objective import Objective
from tabverdict.models.networks.optimiser import AdamW
from tabverdict.models.networks.smoothing import SmoothedWeights

WARM_UP_SHARE = 0.05
PREDICTION_ROWS = 2048
FEWEST_ROWS = 2


@dataclass(frozen=True)
class Tensors:
    dense: Tensor
    codes: Tensor
    target: Tensor
    weight: Tensor


def train(network: Network, objective: Objective, rows: Tensors, job: Job[Any]) -> Iterator[int]:
    """Yield each epoch's number as it ends, with the network ready to predict."""
    settings = job.settings
    # A fold takes as many steps as the final fit, in smaller batches. Otherwise the final fit
    # would get further, and the folds' stopping point and calibrator would not suit it.
    batches = round(job.development_rows / settings.batch_size)
    # Batches are of near-equal size, since batch norm cannot take a leftover of one row.
    # Data-parallel workers each take an equal part of every batch.
    batches = max(min(batches, job.fold.training_rows // job.shards // FEWEST_ROWS), 1)
    rate, steps = settings.learning_rate, settings.epochs * batches
    optimiser = AdamW(network.parameter_groups(rate, settings.weight_decay), rate)
    schedule = LambdaLR(optimiser, lambda step: _warm_up_and_cosine((step + 0.5) / steps))
    smoothed = SmoothedWeights(network, settings.smoothing)
    for epoch in range(settings.epochs):
        network.train()
        order = torch.randperm(len(rows.target)).to(rows.target.device)
        for batch in order.tensor_split(batches):
            dense, codes = rows.dense.index_select(0, batch), rows.codes.index_select(0, batch)
            outputs, penalty = network(dense, codes.long())
            loss = (objective.losses(outputs, rows.target[batch]) * rows.weight[batch]).mean()
            (loss if penalty is None else loss + penalty).backward()
            if job.shards > 1:
                _all_reduce(p.grad for p in network.parameters() if p.grad is not None)
            smoothed.update()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        if job.shards > 1:  # Batch norm's running mean and variance come from each worker's rows.
            _all_reduce(x for name, x in network.named_buffers() if ".running_" in name)
        network.eval()
        with smoothed.applied():
            yield epoch + 1


@torch.no_grad()
def predict(network: Network, dense: Tensor, codes: Tensor) -> Floats:
    parts = zip(dense.split(PREDICTION_ROWS), codes.split(PREDICTION_ROWS), strict=True)
    return torch.cat([network(x, levels.long())[0] for x, levels in parts]).cpu().numpy()


@torch.no_grad()
def _all_reduce(tensors: Iterable[Tensor]) -> None:
    """Average over the workers.

    DistributedDataParallel takes sparse gradients from embeddings only, and hard routing's
    kernel gives them for the trees' nodes and leaves too.
    """
    workers, dense = distributed.get_world_size(), []
    for tensor in tensors:
        if tensor.is_sparse:
            distributed.all_reduce(tensor.div_(workers))
        else:
            dense.append(tensor)
    if dense:
        # One message for all of them, since a round trip costs more than a small layer's step.
        flat = torch.cat([tensor.flatten() for tensor in dense]).div_(workers)
        distributed.all_reduce(flat)
        for tensor, piece in zip(dense, flat.split([x.numel() for x in dense]), strict=True):
            tensor.copy_(piece.view(tensor.shape))


def _warm_up_and_cosine(done: float) -> float:
    return min(done / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * done)) / 2
