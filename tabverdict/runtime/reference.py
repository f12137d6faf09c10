"""The summary of the development rows that a model file carries, for `tabverdict drift`."""

from tabverdict.io.documents import Document


class Histogram(Document):
    edges: list[float]
    counts: list[int]
    """Values at or below each edge and above the one before it, then those above the last."""


class ColumnReference(Document):
    missing: int
    histogram: Histogram | None = None
    """Of the numbers, the lengths of texts, or the vectors' distances from `centre`.

    A column that moves on with the date has none.
    """
    typical: float = 0
    """The median size of those that are not zero, which a change of unit multiplies."""
    centre: list[float] = []
    levels: dict[str, int] = {}
    """How often each of a category's commonest levels occurs."""
    unknown: int = 0
    """How many of as many fresh rows would hold a category that the model does not know."""


class Moments(Document):
    mean: float
    deviation: float


class Performance(Document):
    """How out-of-fold predictions met their labels. Lists have an entry for each output."""

    metrics: dict[str, float | None]
    discrimination: float
    """How well predictions order the rows, whatever their calibration: 0 is chance, 1 perfect."""
    loss: Moments
    bias: list[Moments]
    """Of the label minus the prediction."""
    slope: list[Moments]
    """Of that residual times the standardised prediction: below zero when overconfident."""


class ScoreReference(Document):
    histogram: Histogram
    moments: Moments
    target_deviation: float


class Reference(Document):
    rows: int
    columns: dict[str, ColumnReference]
    scores: list[ScoreReference]
    """For the positive class's probability, each class's probability, or the value."""
    performance: Performance
