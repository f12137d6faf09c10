"""A multilayer perceptron, or several that train side by side and are averaged."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from tabverdict.models.learner import Range
from tabverdict.models.networks.learner import NetworkLearner, NetworkSettings

if TYPE_CHECKING:
    from torch import nn


class MlpSettings(NetworkSettings):
    members: int = Field(ge=1, le=64)
    layers: int = Field(ge=1, le=32)
    width: int = Field(ge=1, le=8192)
    activation: Literal["relu", "gelu", "silu", "selu", "tanh"]
    dropout: float = Field(ge=0, lt=1)
    norm: Literal["none", "batch", "layer"]


class Mlp(NetworkLearner[MlpSettings]):
    title, section, settings = "Neural network", "mlp", MlpSettings
    body_space = {
        "layers": Range(1, 4),
        "width": [32, 64, 128, 256],
        "activation": ["relu", "silu", "selu"],
        "dropout": [0, 0.1, 0.2, 0.35],
    }

    def body(self, settings: MlpSettings, inputs: int, outputs: int) -> nn.Module:
        from tabverdict.models.networks.perceptrons import Perceptrons

        return Perceptrons(settings, inputs, outputs)


LEARNER = Mlp()
