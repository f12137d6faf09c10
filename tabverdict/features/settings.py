"""The `features` block of params.yaml."""

from typing import Literal

from pydantic import Field

from tabverdict.io.documents import Document


class FeatureSettings(Document):
    scaling: Literal["robust", "standard", "none"]
    max_tokens: int = Field(ge=1)
    min_count: int = Field(ge=1)
    one_hot_max: int = Field(ge=0, le=1000)
    embedding: int = Field(ge=1, le=256)
    cross_buckets: int = Field(ge=2, le=2**24)
    pairs: int = Field(ge=0, le=200)
    text_tokens: int = Field(ge=1)
    text_components: int = Field(ge=0, le=256)
