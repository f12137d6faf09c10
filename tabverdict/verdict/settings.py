"""The `decision`, `verdict` and `cost` blocks of params.yaml."""

from pydantic import Field

from tabverdict.documents import Document


class OutcomeValues(Document):
    true_positive: float | str | None
    false_positive: float | str | None
    false_negative: float | str | None
    true_negative: float | str | None


class DecisionSettings(Document):
    threshold: float | None = Field(ge=0, le=1)
    value: OutcomeValues
    capacity: float | None = Field(gt=0, le=1)


class VerdictSettings(Document):
    metric: str
    min_gain: float = Field(ge=0)
    blend_min_gain: float = Field(ge=0)
    confidence: float = Field(ge=0.5, lt=1)
    precision: float = Field(gt=0, le=1)
    max_latency_us: float | None = Field(gt=0)
    max_size_mb: float | None = Field(gt=0)


class CostSettings(Document):
    core_hour_usd: float = Field(ge=0)
