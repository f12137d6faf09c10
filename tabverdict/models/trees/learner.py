"""The base of the LightGBM models. A model's module adds its settings and LightGBM's options."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

from tabverdict.models.learner import Fit, Job, Learner, Settings

if TYPE_CHECKING:
    from tabverdict.models.records import Exported, Recipe


class TreeLearner(Learner[Settings]):
    family, library, unit, honours_monotone = "trees", "lightgbm", "round", True
    takes_log_link = True

    @abstractmethod
    def options(self, job: Job[Settings]) -> dict[str, Any]: ...

    @abstractmethod
    def recipe(self, settings: Settings) -> Recipe: ...

    def prepare(self, device: str) -> str:
        import lightgbm  # noqa: F401

        return "cpu"

    def fit(self, job: Job[Settings]) -> Fit:
        from tabverdict.models.trees.boosting import grow_trees

        return grow_trees(job, self.options(job), self._log_link(job), self.patience(job.settings))

    def export(self, job: Job[Settings], state: str, step: int) -> Exported:
        from tabverdict.models.trees.boosting import export_trees

        return export_trees(state, job.fold.layout, self._log_link(job), self.recipe(job.settings))

    def _log_link(self, job: Job[Settings]) -> bool:
        return self.takes_log_link and job.log_link
