"""What a model file says about itself, as JSON in its ONNX metadata.

The graph's inputs are those of `feeds.input_layout(card.columns)`. Its outputs:

    prediction      [rows]           the decided label as text, or the value as a double
    probabilities   [rows, classes]  doubles in the order of `Task.classes`; classification only
    interval        [rows, 2]        the conformal bounds; regression only
    quantiles       [rows, levels]   for `target.quantiles` in ascending order, if there are any
    raw             [rows, width]    doubles before calibration, which explanations add up to
    level           [rows, 1]        what a regression model predicts relative to, if anything
    unknown         [rows, n]        true where a cell of `categories` is new; if it has that input
    tree_features   [rows, n]        the matrix that LightGBM's model text reads; tree models only
"""

from typing import Any, Literal

from tabverdict.io.documents import Document
from tabverdict.table.history import HistorySpec
from tabverdict.table.schema import ColumnSpec, ReadOptions, Target

FORMAT = 2
CARD_KEY = "tabverdict"
LIGHTGBM_KEY = "lightgbm"
MIN_COUNT = 5
_DROPPED_IN_FORMAT_2 = (
    *("role", "available", "required", "unique", "min", "max", "allowed"),
    *("segment", "monotone", "encoding", "waive"),
)

StoredRows = dict[str, list[list[float | str | None]]]
"""Rows by graph input, with None for NaN."""


class Histogram(Document):
    edges: list[float]
    counts: list[int]
    """Values at or below each edge and above the one before it, then those above the last."""


class Range(Document):
    """The lowest and highest of some means, over all stretches of time that are `period` long."""

    period: float | None
    """In the time column's unit. None stands for all the rows at once."""
    low: list[float]
    high: list[float]


class Trend(Document):
    """A number that rose from `low` to `high` while the column `time` went from start to end."""

    time: str
    start: float
    end: float
    low: float
    high: float
    cyclic: bool
    """It could be a month, week or day of the year, and so may start again."""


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
    trend: Trend | None = None
    plausible: tuple[float, float] | None = None
    """For a time, the bounds past which it has not moved on but is broken."""
    missing_ranges: list[Range] = []
    unknown_ranges: list[Range] = []
    value_ranges: list[Range] = []
    """Of the share at or below each edge, or in each of `levels` and then in all others."""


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
    share_ranges: list[Range] = []
    """Of the share at or below each edge. These ranges span the shipped model's scores too."""
    mean_ranges: list[Range] = []


class Reference(Document):
    """A summary of the development rows, for `tabverdict drift`."""

    rows: int
    columns: dict[str, ColumnReference]
    scores: list[ScoreReference]
    """For the positive class's probability, each class's probability, or the value."""
    performance: Performance
    performance_ranges: list[Range] = []
    """Of the loss, then each output's bias, then each output's slope."""
    time: str | None = None
    """The column that tells periods apart."""
    duration: float = 0
    """The time that the rows cover."""


class Probes(Document):
    """Synthetic rows, and the outputs that the graph gave for them when it was written."""

    rows: StoredRows
    outputs: dict[str, list[list[float]]]


class Card(Document):
    format: Literal[2] = 2
    name: str
    target: Target
    target_column: ColumnSpec
    """How labels are written, for reading those of new rows."""
    read: ReadOptions
    columns: dict[str, ColumnSpec]
    """The graph's inputs. Those that `history` defines are computed, and the rest are read."""
    history: HistorySpec | None = None
    threshold: float | None = None
    """A binary model decides for the positive label at or above this probability."""
    coverage: float | None = None
    """The share of true values that a regression model's interval is meant to hold."""
    log_link: bool = False
    """`raw` is the logarithm of the value."""
    relative: Literal["ratio", "difference"] | None = None
    """The value that `raw` gives is relative to the output `level`."""
    tree_sources: list[list[str]] = []
    """For each column of `tree_features`, the raw columns that it derives from."""
    min_count: int = MIN_COUNT
    """A value that fewer rows hold could point to a person, and is not stored in the card."""
    provenance: dict[str, str] = {}
    reliance: dict[str, float] = {}
    """Each input's permutation importance, as shares that sum to one."""
    background: StoredRows = {}
    """Synthetic rows that follow each column's distribution. Shapley values start from them."""
    probes: Probes | None = None
    reference: Reference | None = None

    @property
    def row_columns(self) -> dict[str, ColumnSpec]:
        """What a scored row holds: the inputs that are read, then what else finds its past."""
        if self.history is None:
            return self.columns
        read = {name: x for name, x in self.columns.items() if name not in self.history.features}
        return read | self.history.row_columns

    def label(self, name: str) -> str:
        """What people call an input: a column by its name, and a history feature in words."""
        if self.history and name in self.history.features:
            return self.history.description(name)
        return name


def migrate(content: dict[str, Any]) -> None:
    """Bring a stored card to the present format. Format 1 held the schema's columns whole."""
    if content["format"] == 1:
        for column in [content["target_column"], *content["columns"].values()]:
            for key in _DROPPED_IN_FORMAT_2:
                column.pop(key, None)
        content["format"] = 2
