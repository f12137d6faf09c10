"""The blocks of params.yaml that configure training and calibration."""

from typing import Literal, Self

from pydantic import Field, model_validator

from tabverdict.io.documents import Document

CHEAP_SOFT_LEAVES = 2048
MAX_SOFT_LEAVES = 16_384


class ModelSettings(Document):
    trials: int = Field(ge=0, le=10_000)
    class_weight: Literal["none", "balanced"]


class TreeShape(Document):
    leaves: int = Field(ge=2, le=4096)
    learning_rate: float = Field(gt=0, le=1)
    min_rows_in_leaf: int = Field(ge=1)
    feature_fraction: float = Field(gt=0, le=1)
    l2: float = Field(ge=0)
    extra_trees: bool
    from_rows: int = Field(ge=0)
    to_rows: int | None = Field(ge=1)


class GbtSettings(ModelSettings):
    max_rounds: int = Field(ge=1, le=100_000)
    patience: int = Field(ge=1)
    bagging: float = Field(gt=0, le=1)
    shapes: dict[str, TreeShape] = Field(min_length=1)


class ForestSettings(ModelSettings):
    trees: int = Field(ge=1, le=10_000)
    leaves: int = Field(ge=2, le=4096)
    min_rows_in_leaf: int = Field(ge=1)
    feature_fraction: float = Field(gt=0, le=1)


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


class MlpSettings(NetworkSettings):
    members: int = Field(ge=1, le=64)
    layers: int = Field(ge=1, le=32)
    width: int = Field(ge=1, le=8192)
    activation: Literal["relu", "gelu", "silu", "selu", "tanh"]
    dropout: float = Field(ge=0, lt=1)
    norm: Literal["none", "batch", "layer"]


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
