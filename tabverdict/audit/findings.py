"""reports/audit.json: what the audit found, and what it could not decide."""

from collections.abc import Sequence
from typing import Literal

from tabverdict.io.documents import Document
from tabverdict.split.record import SplitRecord

Severity = Literal["block", "warn", "info"]
Code = Literal[
    "column_gives_target",
    "missingness_gives_target",
    "value_gives_class",
    "target_is_formula",
    "whole_history_aggregate",
    "id_predicts_target",
    "row_order_predicts_target",
    "undeclared_entity",
    "undeclared_time",
    "timestamp_after_prediction",
    "immature_labels",
    "duplicate_rows",
    "entity_overlap",
    "time_overlap",
    "feature_shift",
    "oversampled_rows",
    "target_outliers",
]


class Damage(Document):
    """One quick model's score under the random split and under the proper one."""

    metric: str
    random: float
    proper: float


class Finding(Document):
    code: Code
    severity: Severity
    columns: list[str]
    message: str
    """The evidence, in a sentence."""
    remedy: str
    waiver: str | None = None
    """The schema's reason for accepting it. A waived finding has the severity `info`."""
    damage: Damage | None = None


class Unreviewed(Document):
    """A column that models see, though nobody has said that it is known at prediction time."""

    column: str
    strength: float
    """How well it alone ranks the rows by their target, out of sample: 0 is chance, 1 perfect."""


class Audit(Document):
    split: SplitRecord
    findings: list[Finding]
    """Most severe first."""
    unreviewed: list[Unreviewed]
    """Strongest first."""
    withheld: list[str]
    """Columns that the schema keeps from every model."""
    sample: str
    """Which rows the checks looked at, in a sentence."""

    @property
    def blocking(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "block"]


def leak(code: Code, severity: Severity, message: str, *columns: str, advice: str = "") -> Finding:
    """A finding about columns that may not be known when the prediction is made."""
    remedy = (
        f"{advice} In data/schema.yaml, give {listed(columns)} `available: false` if not known at "
        f"prediction time, or else `waive: {{{code}: your reason}}`."
    ).lstrip()
    return Finding(code=code, severity=severity, columns=[*columns], message=message, remedy=remedy)


def listed(names: Sequence[str]) -> str:
    quoted = [repr(name) for name in names]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))
