"""params.yaml. Defaults are written once, in the template that `init` copies."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from tabverdict.calibration.settings import CalibrationSettings, DecisionSettings
from tabverdict.features.settings import FeatureSettings
from tabverdict.io.documents import Document, check, read_yaml
from tabverdict.models.registry import BASELINE, SECTIONS
from tabverdict.models.settings import ForestSettings, GbtSettings, MlpSettings, NdtfSettings
from tabverdict.split.settings import SplitSettings
from tabverdict.table.overrides import assign
from tabverdict.training.settings import ComputeSettings
from tabverdict.verdict.settings import CostSettings, VerdictSettings

TEMPLATE = Path(__file__).parent / "template"


class RosterEntry(Document):
    section: str


class Params(Document):
    seed: int = Field(ge=0, lt=2**30)
    seeds: int = Field(ge=1, le=100)
    threads: int = Field(ge=0, le=4096)
    device: Literal["auto", "cpu", "cuda"]
    roster: dict[str, RosterEntry]
    split: SplitSettings
    features: FeatureSettings
    gbt: GbtSettings
    mlp: MlpSettings
    model: NdtfSettings
    forest: ForestSettings
    calibration: CalibrationSettings
    decision: DecisionSettings
    verdict: VerdictSettings
    cost: CostSettings
    compute: ComputeSettings

    @field_validator("roster")
    @classmethod
    def _lists_known_models(cls, roster: dict[str, RosterEntry]) -> dict[str, RosterEntry]:
        for name, entry in roster.items():
            if name not in SECTIONS:
                raise ValueError(f"{name!r} is not a model; choose from {', '.join(SECTIONS)}")
            if entry.section != SECTIONS[name]:
                raise ValueError(f"{name}'s section must be {SECTIONS[name]!r}")
        if BASELINE not in roster or len(roster) < 2:
            raise ValueError(f"it needs {BASELINE}, the baseline, and at least one other model")
        return roster


def read_params(path: Path) -> Params:
    return check(Params, read_yaml(path), path)


def default_params(overrides: dict[str, Any] | None = None) -> Params:
    """The template's settings, with `overrides` such as {"mlp.width": 32} applied."""
    content = read_yaml(TEMPLATE / "params.yaml")
    for key, value in (overrides or {}).items():
        assign(content, key, value)
    return check(Params, content, "params.yaml")
