"""The base of the torch models. A model's module adds its settings, body and search space."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from pydantic import Field

from tabverdict.models.learner import Fit, Job, Learner, ModelSettings, Range, SearchSpace

if TYPE_CHECKING:
    from torch import nn

    from tabverdict.models.records import Exported

ROWS_SHOWN, EPOCHS = 400_000, (4, 30)
STEPS_IN_AN_EPOCH, BATCH_SIZES = 70, (32, 2048)
FEWEST_STEPS = 600
SMALL_TABLE, SMALL_TABLE_DROPOUT = 10_000, 0.2
"""Hiding inputs helps where a small table is noisy, and harms where every input counts."""


class NetworkSettings(ModelSettings):
    epochs: int | None = Field(ge=1, le=10_000)
    batch_size: int | None = Field(ge=2)
    learning_rate: float = Field(gt=0, le=1)
    weight_decay: float = Field(ge=0, le=10)
    smoothing: float = Field(ge=0, le=1)
    knots: int = Field(ge=0, le=256)
    input_dropout: float | None = Field(ge=0, lt=1)
    category_dropout: float = Field(ge=0, lt=1)
    focal_gamma: float = Field(ge=0, le=10)


Settings = TypeVar("Settings", bound=NetworkSettings)


class NetworkLearner(Learner[Settings]):
    family, library, unit = "network", "torch", "epoch"
    body_space: SearchSpace

    @abstractmethod
    def body(self, settings: Settings, inputs: int, outputs: int) -> nn.Module: ...

    def candidates(self, settings: Settings, rows: int) -> dict[str, Settings]:
        batch_size = settings.batch_size or int(np.clip(rows // STEPS_IN_AN_EPOCH, *BATCH_SIZES))
        epochs = int(np.clip(round(ROWS_SHOWN / rows), *EPOCHS))
        epochs = max(epochs, FEWEST_STEPS // max(round(rows / batch_size), 1))
        adapted = {"epochs": settings.epochs or epochs, "batch_size": batch_size}
        candidates = {"defaults": settings.model_copy(update=adapted)}
        if settings.input_dropout is None and rows < SMALL_TABLE:
            hiding = {"input_dropout": SMALL_TABLE_DROPOUT}
            candidates["with input dropout"] = candidates["defaults"].model_copy(update=hiding)
        return candidates

    def search_space(self, start: Settings) -> SearchSpace:
        return {
            "learning_rate": Range(start.learning_rate / 4, start.learning_rate * 3, log=True),
            "weight_decay": Range(0.01, 1, log=True),
            "knots": [0, 4, 8, 16, 32],
            "input_dropout": [0, 0, 0.05, 0.15],
            **self.body_space,
        }

    def checkpoints(self, settings: Settings) -> list[int]:
        assert settings.epochs
        return sorted({int(epoch) for epoch in np.linspace(1, settings.epochs, 20).round()})

    def prepare(self, device: str) -> str:
        import tabverdict.models.networks.fitting  # noqa: F401
        from tabverdict.models.networks.devices import choose_device

        return choose_device(device)

    def fit(self, job: Job[Settings]) -> Fit:
        from tabverdict.models.networks.devices import fit_with_fallback
        from tabverdict.models.networks.fitting import fit_network

        return fit_with_fallback(lambda job: fit_network(job, self.body), job)

    def export(self, job: Job[Settings], state: Any, step: int) -> Exported:
        from tabverdict.models.networks.fitting import export_network

        return export_network(job, self.body, state, step)
