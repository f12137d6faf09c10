"""params.yaml. Defaults are written once, in the template that `init` copies."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final, Literal

from pydantic import ConfigDict, Field, field_validator

from tabverdict.calibration.settings import CalibrationSettings, DecisionSettings
from tabverdict.errors import InputError
from tabverdict.features.settings import FeatureSettings
from tabverdict.io.documents import Document, check, read_yaml
from tabverdict.models.registry import BASELINE, load_learner, model_modules
from tabverdict.split.settings import SplitSettings
from tabverdict.table.overrides import assign
from tabverdict.training.engine import ComputeSettings
from tabverdict.verdict.settings import CostSettings, VerdictSettings

TEMPLATE = Path(__file__).parent / "template"
FORMAT: Final = 2
NEEDS_UPGRADE = "This project was made by an older tabverdict. Run `tabverdict upgrade` in it."


class RosterEntry(Document):
    section: str


class Params(Document):
    """Any other block is a model's, which `settings_of` checks, or else the user's own."""

    model_config = ConfigDict(extra="allow")

    format: Literal[2] = FORMAT
    seed: int = Field(ge=0, lt=2**30)
    seeds: int = Field(ge=1, le=100)
    threads: int = Field(ge=0, le=4096)
    device: Literal["auto", "cpu", "cuda"]
    roster: dict[str, RosterEntry]
    split: SplitSettings
    features: FeatureSettings
    calibration: CalibrationSettings
    decision: DecisionSettings
    verdict: VerdictSettings
    cost: CostSettings
    compute: ComputeSettings

    @field_validator("roster")
    @classmethod
    def _lists_known_models(cls, roster: dict[str, RosterEntry]) -> dict[str, RosterEntry]:
        if unknown := sorted(roster.keys() - model_modules()):
            known = ", ".join(model_modules())
            raise ValueError(f"{unknown[0]!r} is not a model; choose from {known}")
        if BASELINE not in roster or len(roster) < 2:
            raise ValueError(f"it needs {BASELINE}, the baseline, and at least one other model")
        return roster

    @property
    def models(self) -> list[str]:
        """The roster, with the baseline first."""
        return [BASELINE, *sorted(self.roster.keys() - {BASELINE})]

    def settings_of(self, model: str, source: object = "params.yaml") -> Any:
        learner = load_learner(model)
        return check(learner.settings, getattr(self, learner.section, {}), source, learner.section)

    def check_models(self, source: object = "params.yaml") -> None:
        for model in model_modules():
            section, entry = load_learner(model).section, self.roster.get(model)
            if entry and entry.section != section:
                raise InputError(f"{source}: roster.{model}.section must be {section!r}.")
            if entry or hasattr(self, section):
                self.settings_of(model, source)


def read_params(path: Path) -> Params:
    content = read_yaml(path)
    if content.get("format", 1) == 1:
        raise InputError(NEEDS_UPGRADE)
    return with_defaults(content, path)


def with_defaults(content: dict[str, Any], source: object) -> Params:
    for _, block, key, defaults in missing_settings(content, read_yaml(TEMPLATE / "params.yaml")):
        block[key] = defaults[key]
    return check(Params, content, source)


def missing_settings(
    content: dict[str, Any], defaults: dict[str, Any], prefix: str = ""
) -> Iterator[tuple[str, Any, str, Any]]:
    """Each one's dotted name, the block that lacks it, its key, and that block's defaults."""
    # A block of named entries, such as the roster, holds just those that its user wants.
    optional = all(isinstance(value, dict) for value in defaults.values())
    for key, value in defaults.items():
        if key not in content and not optional:
            yield prefix + key, content, key, defaults
        elif isinstance(value, dict) and isinstance(content.get(key), dict):
            yield from missing_settings(content[key], value, f"{prefix}{key}.")


def default_params(overrides: dict[str, Any] | None = None) -> Params:
    """The template's settings, with `overrides` such as {"mlp.width": 32} applied."""
    content = read_yaml(TEMPLATE / "params.yaml")
    for key, value in (overrides or {}).items():
        assign(content, key, value)
    return with_defaults(content, "params.yaml")
