"""What `tabverdict drift` finds. The JSON file, the summary and the page all show this."""

from typing import Literal

from pydantic import Field

from tabverdict.io.documents import Document

Action = Literal["mend the feed", "retrain", "recalibrate"]
Code = Literal[
    "absent", "unreadable", "missing", "unknown", "distribution", "score", "loss", "calibration"
]

ADVICE: dict[Action, str] = {
    "mend the feed": (
        "The rows arrive in a form that the model was not trained on. Correct their source and "
        "check again. If the change is intended, retrain on rows in the new form."
    ),
    "retrain": "The population, or how it relates to the target, has moved. Train on recent rows.",
    "recalibrate": (
        "The model still orders the rows as well as it did, but its numbers are off. Fit the "
        "calibration and threshold again, by running the pipeline with recent labelled rows."
    ),
}
"""Most urgent first: with broken input, nothing else that is measured can be trusted."""

TITLES: dict[Action, str] = {"mend the feed": "fix the input data"}
"""For people, where the value that programs read in the JSON file is not the usual term."""

NO_DRIFT = "No drift"
UNDECIDED = "No alert, but drift is not ruled out"


class Bar(Document):
    """One line of a before-and-after chart."""

    label: str
    recorded: float
    now: float
    is_share: bool = True


class Alert(Document):
    code: Code
    column: str | None
    message: str
    action: Action
    chart: list[Bar] = Field(exclude=True)
    """For the page alone."""


class Distance(Document):
    """The largest change in the share of rows below a value, or in a level, as Cohen's h."""

    value: float
    limit: float

    @property
    def exceeded(self) -> bool:
        return self.value > self.limit


class Change(Document):
    recorded: float | None
    now: float | None


class ColumnDrift(Document):
    name: str
    reliance: float
    missing: Change
    unknown: Change | None = None
    """`recorded` is the rate to expect in fresh rows."""
    distance: Distance | None = None


class ScoreDrift(Document):
    name: str
    mean: Change
    distance: Distance


class PerformanceDrift(Document):
    rows: int
    metrics: dict[str, Change]
    bias: Change
    """The mean of label minus prediction, for the output where it grew most."""


class DriftReport(Document):
    model: str
    table: str
    rows: int
    rows_compared: int
    reference_rows: int
    headline: str
    action: Action | None
    advice: str | None
    alerts: list[Alert]
    """Most urgent first."""
    unchecked: list[str]
    """What could raise no alert, each with the reason."""
    unused_columns: list[str]
    columns: list[ColumnDrift]
    """In falling order of permutation importance."""
    score: ScoreDrift
    performance: PerformanceDrift | None
