"""What a model's module provides, as its `LEARNER`, and what passes in and out of a fit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.features.store import FoldFiles
from tabverdict.models.records import Family, Recipe
from tabverdict.models.settings import ModelSettings
from tabverdict.task import Task
from tabverdict.training.team import ALONE, Team

if TYPE_CHECKING:
    import onnx
    from optuna import Trial

Settings = TypeVar("Settings", bound=ModelSettings)

RAW = "raw"
TRACE_CELLS = 20_000_000
FEWEST_CHECKPOINTS = 4


@dataclass(frozen=True)
class Job(Generic[Settings]):
    """One fit. A fold's fit scores its held rows as it goes; the final fit keeps its weights."""

    label: str
    settings: Settings
    files: FoldFiles
    development_rows: int
    final: bool
    seed: int
    checkpoints: list[int]
    """The rounds or epochs after which to score or keep the model. The last ends the fit."""
    may_stop_early: bool
    threads: int = 1
    device: str = "cpu"
    line: int = 0
    """Where its progress bar goes."""
    team: Team = ALONE
    """The workers that share its rows. Each returns the scores of its own held rows."""


@dataclass(frozen=True)
class Fit:
    scores: dict[int, Floats] = field(default_factory=dict)
    """A fold's held-out scores [rows, width], by checkpoint."""
    states: dict[int, Any] = field(default_factory=dict)
    """The final fit's model, by checkpoint."""


@dataclass(frozen=True)
class Exported:
    graph: onnx.ModelProto
    """From the preprocessing graph's outputs to `raw`."""
    parameters: int
    recipe: Recipe
    log_link: bool
    lightgbm_text: str | None = None


class Learner(ABC, Generic[Settings]):
    family: Family
    unit: Literal["round", "epoch"]
    stops_early: bool
    """If not, the final fit need not wait to hear from the folds how long to run."""

    @abstractmethod
    def candidates(self, settings: Settings, rows: int) -> dict[str, Settings]:
        """What to try without tuning, adapted to this many development rows."""

    @abstractmethod
    def vary(self, settings: Settings, trial: Trial) -> Settings:
        """Draw from the tuning space around one of the candidates."""

    @abstractmethod
    def checkpoints(self, settings: Settings) -> list[int]: ...

    @abstractmethod
    def fit(self, job: Job[Settings]) -> Fit: ...

    @abstractmethod
    def export(self, job: Job[Settings], state: Any, step: int) -> Exported: ...

    def final_step(self, step: int, growth: float) -> int:
        """Where to stop with `growth` times the rows of the folds that chose `step`."""
        return step

    def device(self, requested: str) -> str:
        return "cpu"


def thinned(checkpoints: list[int], cells: int) -> list[int]:
    """Fewer checkpoints where each holds this many scores, always keeping the last."""
    most = max(TRACE_CELLS // cells, FEWEST_CHECKPOINTS)
    return checkpoints[:: -((len(checkpoints) - 1) // most + 1)][::-1]


def loss_weights(
    task: Task, target: Floats, weight: Floats, settings: ModelSettings, team: Team = ALONE
) -> Floats:
    """Row weights times any class weights, with a mean of one."""
    if settings.class_weight == "balanced" and task.kind != "regression":
        labels = target.astype(np.intp)
        totals = team.total(np.bincount(labels, weight, len(task.classes)))
        weight = weight / np.maximum(totals, 1e-12)[labels]
    return weight / (team.average(weight) or 1)
