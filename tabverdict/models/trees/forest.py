"""A random forest, grown by LightGBM."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from tabverdict.models.learner import Exported, Fit, Job, Learner
from tabverdict.models.settings import ForestSettings
from tabverdict.models.trees.boosting import export_trees, grow_trees

if TYPE_CHECKING:
    from optuna import Trial

# The share of distinct rows in a bootstrap sample.
BAGGING = 0.632


class Forest(Learner[ForestSettings]):
    family, unit, stops_early = "trees", "round", False

    def candidates(self, settings: ForestSettings, rows: int) -> dict[str, ForestSettings]:
        return {"defaults": settings}

    def vary(self, settings: ForestSettings, trial: Trial) -> ForestSettings:
        drawn = {
            "leaves": trial.suggest_int("leaves", 32, 1024, log=True),
            "min_rows_in_leaf": trial.suggest_int("min_rows_in_leaf", 1, 50, log=True),
            "feature_fraction": trial.suggest_float("feature_fraction", 0.1, 0.9),
        }
        return settings.model_copy(update=drawn)

    def checkpoints(self, settings: ForestSettings) -> list[int]:
        return sorted({max(settings.trees // share, 1) for share in (8, 4, 2, 1)})

    def fit(self, job: Job[ForestSettings]) -> Fit:
        options = {
            "boosting": "rf",
            "num_leaves": job.settings.leaves,
            "min_data_in_leaf": job.settings.min_rows_in_leaf,
            "feature_fraction_bynode": job.settings.feature_fraction,
            "bagging_fraction": BAGGING,
            "bagging_freq": 1,
        }
        return grow_trees(job, options, log_link=False, patience=job.settings.trees)

    def export(self, job: Job[ForestSettings], state: str, step: int) -> Exported:
        recipe = job.settings.model_dump(exclude={"trials", "trees", "class_weight"})
        return export_trees(_as_sum(state, step), job.files.layout, False, recipe)


def _as_sum(text: str, rounds: int) -> str:
    """Move the averaging into the leaves, since LightGBM's explanations add trees up."""

    def divided(line: re.Match[str]) -> str:
        return "leaf_value=" + " ".join(repr(float(value) / rounds) for value in line[1].split())

    text = re.sub(r"^(average_output|tree_sizes=.*)\n", "", text, flags=re.MULTILINE)
    return re.sub(r"^leaf_value=(.*)", divided, text, flags=re.MULTILINE)


LEARNER = Forest()
