"""The `verdict` and `cost` blocks of params.yaml."""

from typing import Literal

from pydantic import Field

from tabverdict.io.documents import Document

JudgingMetric = Literal[
    "value",
    "pr_auc",
    "roc_auc",
    "log_loss",
    "brier",
    "accuracy",
    "macro_f1",
    "rmse",
    "mae",
    "wape",
    "r2",
]


class VerdictSettings(Document):
    metric: Literal["auto", JudgingMetric]
    min_gain: float = Field(ge=0)
    blend_min_gain: float = Field(ge=0)
    confidence: float = Field(ge=0.5, le=0.999)
    precision: float = Field(gt=0, le=1)
    max_latency_us: float | None = Field(gt=0)
    max_size_mb: float | None = Field(gt=0)


class CostSettings(Document):
    core_hour_usd: float = Field(ge=0)
