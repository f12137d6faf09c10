"""What a network learns: the target on a standard scale, its loss, and the way back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tabverdict.arrays import Floats
from tabverdict.models.learner import Job
from tabverdict.task import Task

LARGEST_LOG_RATIO = 12.0


@dataclass(frozen=True)
class Objective:
    """raw = output * spread + centre, so an output of zero is the best constant prediction."""

    task: Task
    log_link: bool
    centre: Floats
    spread: float
    focal_gamma: float

    @classmethod
    def fit(cls, job: Job[Any]) -> "Objective":
        task, gamma, (target, weight) = job.task, job.settings.focal_gamma, job.labels()
        centre = task.scores(task.base_prediction(target, weight))
        if job.log_link:
            return cls(task, True, np.log(centre), 1.0, gamma)
        return cls(task, False, centre, 1.0 if task.classes else float(target.std()) or 1.0, gamma)

    def standardised(self, target: Floats) -> Floats:
        if self.log_link:
            return np.maximum(target, 0) / np.exp(self.centre)
        return target if self.task.classes else (target - self.centre) / self.spread

    def scores(self, outputs: Floats) -> Floats:
        raw = outputs.astype(np.float64) * self.spread + self.centre
        return np.exp(raw) if self.log_link else raw

    def losses(self, outputs: Tensor, target: Tensor) -> Tensor:
        """outputs [..., rows, width] and the standardised target [rows] -> [..., rows]."""
        if self.log_link:
            return outputs[..., 0].clamp(max=LARGEST_LOG_RATIO).exp() - target * outputs[..., 0]
        if self.task.objective == "regression":
            return (outputs[..., 0] - target).square()
        if self.task.objective == "l1":
            return (outputs[..., 0] - target).abs()
        logits = outputs + torch.as_tensor(self.centre, dtype=outputs.dtype, device=outputs.device)
        if self.task.objective == "binary":
            losses = functional.softplus(logits[..., 0] * (1 - 2 * target))
        else:
            labels = target.long().expand(logits.shape[:-1])
            losses = -logits.log_softmax(-1).gather(-1, labels[..., None])[..., 0]
        if self.focal_gamma:
            return losses * (1 - torch.exp(-losses)).clamp(min=1e-6) ** self.focal_gamma
        return losses
