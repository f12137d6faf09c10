"""reports/audit.json: what the audit found, and what it could not decide."""

from pathlib import Path
from typing import Literal

from tabverdict.documents import Document
from tabverdict.leakage.record import SplitRecord

Severity = Literal["block", "warn", "info"]


class Damage(Document):
    """One quick model's score under the random split and under the proper one."""

    metric: str
    random: float
    proper: float


class Finding(Document):
    code: str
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
    """How much of the target it explains alone, out of sample, from 0 to 1."""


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

    @classmethod
    def load(cls, path: Path) -> "Audit":
        return cls.model_validate_json(path.read_bytes())
