"""The `split` block of params.yaml."""

from typing import Literal

from pydantic import Field

from tabverdict.documents import Document


class SplitSettings(Document):
    rule: Literal["auto", "random", "time", "entity", "time_entity"]
    test_share: float = Field(gt=0, le=0.5)
    folds: int | None = Field(ge=1, le=20)
    gap: str | float
