"""The baseline: gradient-boosted trees in a few shapes, of which validation loss picks one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import Field

from tabverdict.errors import InputError
from tabverdict.io.documents import Document
from tabverdict.models.learner import Job, ModelSettings, Range, SearchSpace
from tabverdict.models.trees.learner import TreeLearner

if TYPE_CHECKING:
    from tabverdict.models.records import Recipe

CHECKPOINT_GROWTH = 1.1


class TreeShape(Document):
    leaves: int = Field(ge=2, le=4096)
    learning_rate: float = Field(gt=0, le=1)
    min_rows_in_leaf: int = Field(ge=1)
    feature_fraction: float = Field(gt=0, le=1)
    l2: float = Field(ge=0)
    extra_trees: bool
    from_rows: int = Field(ge=0)
    to_rows: int | None = Field(ge=1)


class GbtSettings(ModelSettings):
    max_rounds: int = Field(ge=1, le=100_000)
    patience: int = Field(ge=1)
    bagging: float = Field(gt=0, le=1)
    shapes: dict[str, TreeShape] = Field(min_length=1)


class Gbt(TreeLearner[GbtSettings]):
    """A candidate is the settings with a single shape."""

    title, section, settings = "Boosted trees", "gbt", GbtSettings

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

    def search_space(self, start: GbtSettings) -> SearchSpace:
        shape = _shape(start)
        return {
            "leaves": Range(4, max(128, 2 * shape.leaves), log=True),
            "learning_rate": Range(shape.learning_rate / 4, shape.learning_rate, log=True),
            "min_rows_in_leaf": Range(3, 100, log=True),
            "feature_fraction": Range(0.2, 0.9),
            "l2": Range(0.1, 50, log=True),
            "extra_trees": [False, True],
            "bagging": Range(0.6, 1),
        }

    def vary(self, start: GbtSettings, drawn: dict[str, Any]) -> GbtSettings:
        bagging = drawn.pop("bagging")
        shapes = {"drawn": _shape(start).model_copy(update=drawn)}
        return start.model_copy(update={"shapes": shapes, "bagging": bagging})

    def checkpoints(self, settings: GbtSettings) -> list[int]:
        rounds = [1]
        while rounds[-1] < settings.max_rounds:
            step = max(int(rounds[-1] * CHECKPOINT_GROWTH), rounds[-1] + 5)
            rounds.append(min(step, settings.max_rounds))
        return rounds

    def final_step(self, step: int, growth: float) -> int:
        return round(step * growth**0.5)

    def options(self, job: Job[GbtSettings]) -> dict[str, Any]:
        shape = _shape(job.settings)
        return {
            "num_leaves": shape.leaves,
            "learning_rate": shape.learning_rate,
            # A tiny table would otherwise never be split at all.
            "min_data_in_leaf": min(shape.min_rows_in_leaf, job.fold.training_rows // 20 + 1),
            "feature_fraction": shape.feature_fraction,
            "lambda_l2": shape.l2,
            "extra_trees": shape.extra_trees,
            "bagging_fraction": job.settings.bagging,
            "bagging_freq": 1,
        }

    def patience(self, settings: GbtSettings) -> int:
        return settings.patience

    def recipe(self, settings: GbtSettings) -> Recipe:
        return _shape(settings).model_dump(exclude={"from_rows", "to_rows"})


def _shape(settings: GbtSettings) -> TreeShape:
    (shape,) = settings.shapes.values()
    return shape


LEARNER = Gbt()
