"""The `split` block of params.yaml."""

import re
from typing import Literal

from pydantic import Field, field_validator

from tabverdict.io.documents import Document

SECONDS = {"s": 1, "min": 60, "h": 3_600, "d": 86_400, "w": 604_800}
DURATION = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(SECONDS)})")


class SplitSettings(Document):
    rule: Literal["auto", "random", "time", "entity", "time_entity"]
    seed: int = Field(ge=0, lt=2**30)
    test_share: float = Field(gt=0, le=0.5)
    folds: int | None = Field(ge=1, le=20)
    gap: str | float

    @field_validator("gap")
    @classmethod
    def _is_a_duration(cls, gap: str | float) -> str | float:
        if not (DURATION.fullmatch(gap) if isinstance(gap, str) else gap >= 0):
            raise ValueError(f"give a duration such as 30d, in one of {', '.join(SECONDS)}")
        return gap

    @property
    def gap_length(self) -> float:
        """In seconds, or in the time column's own unit when that is a plain number."""
        if duration := DURATION.fullmatch(str(self.gap)):
            return float(duration[1]) * SECONDS[duration[2]]
        return float(self.gap)
