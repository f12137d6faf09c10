"""What a model's module provides, as its `LEARNER`, and what passes in and out of a fit.

A model's module is imported to check its settings and to name it on the page. It therefore leaves
LightGBM and torch to the module that fits it: the two clash in one process on macOS.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import numpy as np
from pydantic import Field

from tabverdict.arrays import Floats
from tabverdict.io.documents import Document
from tabverdict.task import Task

if TYPE_CHECKING:
    from tabverdict.features.store import FoldData, Matrices
    from tabverdict.models.records import Exported, Family

RAW = "raw"
TOLERANCE = 0.0005
"""An earlier checkpoint, and so a smaller model, wins within this share of the best loss."""
PATIENCE_SHARE = 0.25
"""Patience grows with the best step, since a long fit's curve is flat and noisy."""


class ModelSettings(Document):
    trials: int = Field(ge=0, le=10_000)
    class_weight: Literal["none", "balanced"]


Settings = TypeVar("Settings", bound=ModelSettings)


@dataclass(frozen=True)
class Range:
    """A setting's tuning range, of whole numbers if both ends are."""

    low: float
    high: float
    log: bool = False


SearchSpace = dict[str, Range | list[Any]]


@dataclass(frozen=True)
class Job(Generic[Settings]):
    """One fit. It scores rows as it goes, and the final fit also keeps its weights."""

    label: str
    settings: Settings
    fold: FoldData
    development_rows: int
    final: bool
    seed: int
    checkpoints: list[int]
    """The rounds or epochs after which to score or keep the model. The last ends the fit."""
    selectors: Floats | None = None
    """[selections, validation rows]: weights. The fit may stop once each has seen enough."""
    threads: int = 1
    device: str = "cpu"
    cpu_fallback: bool = False
    """Whether a fit that fails on the GPU starts again on the CPU."""
    line: int = 0
    """Where its progress bar goes."""
    shard: int = 0
    shards: int = 1
    """In a data-parallel fit, each worker trains on one shard of the training rows."""
    library_options: dict[str, Any] = field(default_factory=dict)
    """With which the library finds the other workers."""
    metric: str = "auto"
    """`verdict.metric`, which the loss follows."""

    @property
    def task(self) -> Task:
        return self.fold.layout.task.trained_for(self.metric)

    @property
    def log_link(self) -> bool:
        """Poisson loss gives a mean, and absolute error wants a median."""
        return self.fold.layout.log_link and self.task.loss != "mae"

    def labels(self) -> tuple[Floats, Floats]:
        """The target and the loss weight of every shard's training rows."""
        target, weight = self.fold.labels()
        return target, loss_weights(self.task, target, weight, self.settings)

    def training(self, scaled: bool) -> Matrices:
        """This worker's training rows, with their loss weights."""
        total = self.fold.training_rows
        rows = slice(*(total * edge // self.shards for edge in (self.shard, self.shard + 1)))
        return replace(self.fold.training(scaled, rows), weight=self.labels()[1][rows])


@dataclass(frozen=True)
class Fit:
    scores: dict[int, Floats] = field(default_factory=dict)
    """[rows, width] for `FoldData.scored`, by checkpoint."""
    states: dict[int, Any] = field(default_factory=dict)
    """The final fit's model, by checkpoint."""


class Learner(ABC, Generic[Settings]):
    title: str
    """Its name on the page."""
    section: str
    """Its block in params.yaml."""
    settings: type[Settings]
    family: Family
    library: Literal["lightgbm", "torch"]
    unit: Literal["round", "epoch"]
    honours_monotone = False

    def candidates(self, settings: Settings, rows: int) -> dict[str, Settings]:
        """What to try without tuning, adapted to this many development rows."""
        return {"defaults": settings}

    @abstractmethod
    def search_space(self, start: Settings) -> SearchSpace:
        """What tuning may vary, around the first candidate."""

    def vary(self, start: Settings, drawn: dict[str, Any]) -> Settings:
        return start.model_copy(update=drawn)

    @abstractmethod
    def prepare(self, device: str) -> str:
        """Load the library, once for all workers, and return the device that fits will use."""

    @abstractmethod
    def checkpoints(self, settings: Settings) -> list[int]: ...

    @abstractmethod
    def fit(self, job: Job[Settings]) -> Fit: ...

    @abstractmethod
    def export(self, job: Job[Settings], state: Any, step: int) -> Exported: ...

    def patience(self, settings: Settings) -> int | None:
        """Without early stopping, the final fit need not hear from the folds how long to run."""
        return None

    def final_step(self, step: int, growth: float) -> int:
        """Where to stop with `growth` times the rows of the folds that chose `step`."""
        return step


def best_checkpoint(losses: Floats) -> int:
    """The position of the checkpoint to keep, given the loss at each."""
    return int(np.argmax(losses <= losses.min() * (1 + TOLERANCE)))


def stopping_point(steps: list[int], losses: Floats, patience: int | None) -> int | None:
    """The position of the checkpoint at which early stopping ends, if `losses` reach it."""
    if patience is None:
        return None
    for last in range(len(losses)):
        best = steps[best_checkpoint(losses[: last + 1])]
        if steps[last] - best >= patience + PATIENCE_SHARE * best:
            return last
    return None


def loss_weights(task: Task, target: Floats, weight: Floats, settings: ModelSettings) -> Floats:
    """Row weights times any class weights, with a mean of one."""
    if settings.class_weight == "balanced" and task.classes:
        labels = target.astype(np.intp)
        weight = weight / np.maximum(np.bincount(labels, weight), 1e-12)[labels]
    return weight / (weight.mean() or 1)
