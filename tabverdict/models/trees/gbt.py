"""The baseline: gradient-boosted trees in a few shapes, of which held-out loss picks one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tabverdict.errors import InputError
from tabverdict.models.learner import Exported, Fit, Job, Learner
from tabverdict.models.settings import GbtSettings, TreeShape
from tabverdict.models.trees.boosting import export_trees, grow_trees

if TYPE_CHECKING:
    from optuna import Trial

CHECKPOINT_GROWTH = 1.1


class Gbt(Learner[GbtSettings]):
    """A candidate is the settings with a single shape."""

    family, unit, stops_early = "trees", "round", True

    def candidates(self, settings: GbtSettings, rows: int) -> dict[str, GbtSettings]:
        candidates = {
            name: settings.model_copy(update={"shapes": {name: shape}})
            for name, shape in settings.shapes.items()
            if shape.from_rows <= rows < (shape.to_rows or rows + 1)
        }
        if not candidates:
            raise InputError(
                f"params.yaml: no entry of gbt.shapes is for {rows:,} development rows. "
                "Widen one's from_rows or to_rows."
            )
        return candidates

    def vary(self, settings: GbtSettings, trial: Trial) -> GbtSettings:
        start = _shape(settings)
        rate = start.learning_rate
        drawn = {
            "leaves": trial.suggest_int("leaves", 4, max(128, 2 * start.leaves), log=True),
            "learning_rate": trial.suggest_float("learning_rate", rate / 4, rate, log=True),
            "min_rows_in_leaf": trial.suggest_int("min_rows_in_leaf", 3, 100, log=True),
            "feature_fraction": trial.suggest_float("feature_fraction", 0.2, 0.9),
            "l2": trial.suggest_float("l2", 0.1, 50, log=True),
            "extra_trees": trial.suggest_categorical("extra_trees", [False, True]),
        }
        bagging = trial.suggest_float("bagging", 0.6, 1)
        shapes = {"drawn": start.model_copy(update=drawn)}
        return settings.model_copy(update={"shapes": shapes, "bagging": bagging})

    def checkpoints(self, settings: GbtSettings) -> list[int]:
        rounds = [1]
        while rounds[-1] < settings.max_rounds:
            step = max(int(rounds[-1] * CHECKPOINT_GROWTH), rounds[-1] + 5)
            rounds.append(min(step, settings.max_rounds))
        return rounds

    def final_step(self, step: int, growth: float) -> int:
        return round(step * growth**0.5)

    def fit(self, job: Job[GbtSettings]) -> Fit:
        shape = _shape(job.settings)
        options = {
            "num_leaves": shape.leaves,
            "learning_rate": shape.learning_rate,
            # A tiny table would otherwise never be split at all.
            "min_data_in_leaf": min(shape.min_rows_in_leaf, job.files.training_rows // 20 + 1),
            "feature_fraction": shape.feature_fraction,
            "lambda_l2": shape.l2,
            "extra_trees": shape.extra_trees,
            "bagging_fraction": job.settings.bagging,
            "bagging_freq": 1,
        }
        return grow_trees(job, options, job.files.layout.log_link, job.settings.patience)

    def export(self, job: Job[GbtSettings], state: str, step: int) -> Exported:
        layout = job.files.layout
        recipe = _shape(job.settings).model_dump(exclude={"from_rows", "to_rows"})
        return export_trees(state, layout, layout.log_link, recipe)


def _shape(settings: GbtSettings) -> TreeShape:
    (shape,) = settings.shapes.values()
    return shape


LEARNER = Gbt()
