"""What the columns of a fold's matrices are."""

from typing import Literal

from tabverdict.io.documents import Document
from tabverdict.task import Kind, Label, Task, make_task

FEATURES, CODES, DENSE, UNKNOWN, LEVEL = "features", "codes", "dense", "unknown", "level"
"""The names of the preprocessing graphs' outputs."""

Form = Literal["ratio", "difference"]


class Feature(Document):
    """A column of doubles. Trees read it as it is; networks read it scaled."""

    sources: list[str]
    kind: Literal["number", "time", "category", "derived"]
    """A category holds small whole codes, and is for trees alone."""
    monotone: Literal[-1, 0, 1] = 0


class Code(Document):
    """A column of whole numbers below `levels`, for networks. Zero stands for unknown."""

    levels: int
    embedding: int | None
    """None means one-hot."""


class Layout(Document):
    kind: Kind
    classes: tuple[Label, ...]
    log_link: bool
    """Models learn the logarithm of the target's mean, under Poisson loss."""
    relative: Form | None = None
    """The matrices' target, and so each model's score, is relative to the output `level`."""
    average: list[float]
    """The best constant prediction of the target itself."""
    features: list[Feature]
    codes: list[Code]
    curved: list[int]
    """The columns of the networks' dense matrix that get piecewise-linear segments."""
    steps: list[str]
    """The kinds of preprocessing that all models share."""
    network_steps: list[str]
    min_count: int = 1
    """`features.min_count`, which the card of a model file must honour too."""

    @property
    def task(self) -> Task:
        return make_task(self.kind, self.classes)
