"""The `compute` block of params.yaml."""

from typing import Literal

from pydantic import Field

from tabverdict.io.documents import Document


class ComputeSettings(Document):
    engine: Literal["local", "ray"]
    workers: int = Field(ge=1)
    shard_from_rows: int = Field(ge=1)
