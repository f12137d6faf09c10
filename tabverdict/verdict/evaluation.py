"""work/evaluation.json: everything that judging the models found, and the page shows."""

from typing import Literal

from tabverdict.calibration.settings import DecisionSettings
from tabverdict.io.documents import Document
from tabverdict.models.records import ModelRecord
from tabverdict.verdict.settings import VerdictSettings

Outcome = Literal["network", "baseline", "inconclusive"]
Standing = Literal["wins", "undecided", "falls_short"]
Objection = Literal["latency", "size", "monotone"]


class Interval(Document):
    estimate: float
    low: float
    high: float


class Gain(Document):
    """The relative improvement on the baseline: positive when the challenger is better."""

    gain: float
    low: float
    high: float
    difference: Interval
    """The same improvement in the metric's own units."""
    detectable: float
    """The smallest true gain whose interval would clear zero in four samples of five."""


class Comparison(Document):
    metric: str
    confidence: float
    gains: dict[str, Gain]
    """The lower bounds hold jointly, and each upper bound by itself."""
    by_period: bool = False
    """Gains are the mean over periods, and not the ratio of the pooled scores."""
    scores: dict[str, Interval]
    """Each model's metric, with an interval of its own."""
    seed_spread: dict[str, float]
    """The metric's standard deviation over the seeds, where there are several."""
    method: str


class Ruling(Document):
    outcome: Outcome
    champion: str
    challenger: str
    """The one whose gain is quoted: the champion, or else the network that came nearest."""
    margins: dict[str, float]
    standings: dict[str, Standing]
    objections: dict[str, list[Objection]]
    """The models that are ruled out, and why."""


class Curve(Document):
    x: list[float]
    y: list[float]


class Decile(Document):
    """A tenth of the rows by weight, from the highest prediction down."""

    predicted: float
    observed: float


class QuantileScore(Document):
    level: float
    below: float
    """The share of rows at or below the predicted quantile."""
    pinball: float


class Slice(Document):
    label: str
    rows: int
    mean_target: float | None
    figures: dict[str, dict[str, float | None]]
    """Of the baseline and the quoted challenger, one of which is the champion."""


class Breakdown(Document):
    column: str
    kind: Literal["period", "segment"]
    slices: list[Slice]


class Evaluation(Document):
    settings: VerdictSettings
    decision: DecisionSettings
    seed: int
    seeds: int
    rows: int
    records: dict[str, ModelRecord]
    figures: dict[str, dict[str, float | None]]
    """By model, reference models included, then by metric."""
    comparison: Comparison
    over_references: dict[str, Gain]
    """The champion's gain over each reference model, each with its own interval."""
    incumbent_rows: int | None = None
    """The rows that have an existing score, on which alone it is scored and compared."""
    over_tree_blend: Gain | None = None
    """The blend's gain over a blend of the trees alone, where the roster has several."""
    ruling: Ruling
    curves: dict[str, dict[str, Curve]]
    """By kind of curve, then by model. Like deciles and confusion, they show the first seed."""
    deciles: list[Decile]
    confusion: list[list[float]] | None
    """The champion's, as [actual][decided]."""
    breakdowns: list[Breakdown]
    through_time: dict[str, Curve] = {}
    by_lead: dict[str, Curve] = {}
    quantiles: dict[str, list[QuantileScore]] = {}
    """These three are a regression's, by model: the champion, its rival and any naive forecast."""
