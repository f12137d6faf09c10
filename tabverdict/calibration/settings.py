"""The `calibration` and `decision` blocks of params.yaml."""

from typing import Literal

from pydantic import Field

from tabverdict.io.documents import Document


class CalibrationSettings(Document):
    method: Literal["auto", "scale", "none"]
    coverage: float = Field(ge=0.5, lt=1)


class OutcomeValues(Document):
    true_positive: float | str | None
    false_positive: float | str | None
    false_negative: float | str | None
    true_negative: float | str | None


class DecisionSettings(Document):
    threshold: float | None = Field(ge=0, le=1)
    value: OutcomeValues
    capacity: float | None = Field(gt=0, le=1)

    @property
    def has_values(self) -> bool:
        return any(worth is not None for _, worth in self.value)
