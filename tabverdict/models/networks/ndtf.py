"""The neural decision tree forest."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from tabverdict.models.learner import Range
from tabverdict.models.networks.learner import NetworkLearner, NetworkSettings

if TYPE_CHECKING:
    from torch import nn

CHEAP_SOFT_LEAVES = 2048
MAX_SOFT_LEAVES = 16_384


class NdtfSettings(NetworkSettings):
    n_ensembles: int = Field(ge=1, le=256)
    min_depth: int = Field(ge=1, le=16)
    max_depth: int = Field(ge=1, le=16)
    temperature: float = Field(gt=0)
    node_sampling: float = Field(gt=0, le=1)
    lamda: float = Field(ge=0)
    penalty_factor: float = Field(ge=0)
    interaction_width: int | None = Field(ge=1, le=4096)
    routing: Literal["auto", "hard", "soft"]

    @property
    def routes_softly(self) -> bool:
        if self.routing == "auto":
            return self.n_ensembles * 2**self.max_depth <= CHEAP_SOFT_LEAVES
        return self.routing == "soft"

    @model_validator(mode="after")
    def _soft_routing_is_feasible(self) -> Self:
        if self.routes_softly and self.n_ensembles * 2**self.max_depth > MAX_SOFT_LEAVES:
            raise ValueError(
                "soft routing visits every leaf, so model.n_ensembles x 2^model.max_depth must not "
                f"exceed {MAX_SOFT_LEAVES}; lower them, or set model.routing to hard"
            )
        return self

    @model_validator(mode="after")
    def _depths_are_ordered(self) -> Self:
        if self.min_depth > self.max_depth:
            raise ValueError("model.min_depth must not exceed model.max_depth")
        return self


class Ndtf(NetworkLearner[NdtfSettings]):
    title, section, settings = "Neural forest", "model", NdtfSettings
    body_space = {
        "n_ensembles": Range(4, 32, log=True),
        "max_depth": Range(3, 6),
        "temperature": Range(0.2, 2, log=True),
        "interaction_width": [24, 48, 96],
    }

    def vary(self, start: NdtfSettings, drawn: dict[str, Any]) -> NdtfSettings:
        return super().vary(start, drawn | {"min_depth": drawn["max_depth"] - 1})

    def body(self, settings: NdtfSettings, inputs: int, outputs: int) -> nn.Module:
        from tabverdict.models.networks.neural_trees.forest import NeuralForest

        return NeuralForest(settings, inputs, outputs)


LEARNER = Ndtf()
