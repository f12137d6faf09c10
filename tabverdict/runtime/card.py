"""What a model file says about itself, as JSON in its ONNX metadata.

The graph's inputs are those of `feeds.input_layout(card.columns)`. Its outputs:

    prediction      [rows]           the decided label as text, or the value as a double
    probabilities   [rows, classes]  doubles in the order of `Task.classes`; classification only
    interval        [rows, 2]        the conformal bounds; regression only
    raw             [rows, width]    doubles before calibration, which explanations add up to
    unknown         [rows, n]        true where a cell of `categories` is new; if it has that input
    tree_features   [rows, n]        the matrix that LightGBM's model text reads; tree models only
"""

from typing import Any, Literal

from tabverdict.io.documents import Document
from tabverdict.runtime.reference import Reference
from tabverdict.table.schema import ColumnSpec, ReadOptions, Target

FORMAT = 2
CARD_KEY = "tabverdict"
LIGHTGBM_KEY = "lightgbm"
_DROPPED_IN_FORMAT_2 = (
    *("role", "available", "required", "unique", "min", "max", "allowed"),
    *("segment", "monotone", "encoding", "waive"),
)

StoredRows = dict[str, list[list[float | str | None]]]
"""Rows by graph input, with None for NaN."""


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
    """The model's inputs."""
    threshold: float | None = None
    """A binary model decides for the positive label at or above this probability."""
    coverage: float | None = None
    """The share of true values that a regression model's interval is meant to hold."""
    log_link: bool = False
    """`raw` is the logarithm of the value."""
    tree_sources: list[list[str]] = []
    """For each column of `tree_features`, the raw columns that it derives from."""
    provenance: dict[str, str] = {}
    reliance: dict[str, float] = {}
    """Each input's permutation importance, as shares that sum to one."""
    background: StoredRows = {}
    """Synthetic rows that follow each column's distribution. Shapley values start from them."""
    probes: Probes | None = None
    reference: Reference | None = None


def migrate(content: dict[str, Any]) -> None:
    """Bring a stored card to the present format. Format 1 held the schema's columns whole."""
    if content["format"] == 1:
        for column in [content["target_column"], *content["columns"].values()]:
            for key in _DROPPED_IN_FORMAT_2:
                column.pop(key, None)
        content["format"] = 2
