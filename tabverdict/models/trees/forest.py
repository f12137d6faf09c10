"""A random forest, grown by LightGBM."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import Field

from tabverdict.models.learner import Job, ModelSettings, Range, SearchSpace
from tabverdict.models.trees.learner import TreeLearner

if TYPE_CHECKING:
    from tabverdict.models.records import Recipe

# The share of distinct rows in a bootstrap sample.
BAGGING = 0.632


class ForestSettings(ModelSettings):
    trees: int = Field(ge=1, le=10_000)
    leaves: int = Field(ge=2, le=4096)
    min_rows_in_leaf: int = Field(ge=1)
    feature_fraction: float = Field(gt=0, le=1)


class Forest(TreeLearner[ForestSettings]):
    title, section, settings = "Random forest", "forest", ForestSettings
    takes_log_link = False

    def search_space(self, start: ForestSettings) -> SearchSpace:
        return {
            "leaves": Range(32, 1024, log=True),
            "min_rows_in_leaf": Range(1, 50, log=True),
            "feature_fraction": Range(0.1, 0.9),
        }

    def checkpoints(self, settings: ForestSettings) -> list[int]:
        return sorted({max(settings.trees // share, 1) for share in (8, 4, 2, 1)})

    def options(self, job: Job[ForestSettings]) -> dict[str, Any]:
        return {
            "boosting": "rf",
            "num_leaves": job.settings.leaves,
            "min_data_in_leaf": job.settings.min_rows_in_leaf,
            "feature_fraction_bynode": job.settings.feature_fraction,
            "bagging_fraction": BAGGING,
            "bagging_freq": 1,
        }

    def recipe(self, settings: ForestSettings) -> Recipe:
        return settings.model_dump(exclude={"trials", "trees", "class_weight"})


LEARNER = Forest()
