"""The `split` block of params.yaml."""

from typing import Literal

from pydantic import Field

from tabverdict.io.documents import Document
from tabverdict.table.durations import Duration, length


class SplitSettings(Document):
    rule: Literal["auto", "random", "time", "entity", "time_entity"]
    seed: int = Field(ge=0, lt=2**30)
    test_share: float = Field(gt=0, le=0.5)
    folds: int | None = Field(ge=1, le=20)
    gap: Duration

    @property
    def gap_length(self) -> float:
        return length(self.gap)
