"""Weigh several models' scores into one."""

import numpy as np

from tabverdict.arrays import Floats, Ints, sample
from tabverdict.calibration.cross_fitting import Finisher, Scores
from tabverdict.models.records import ModelRecord

FITTED_CELLS = 100_000
STARTING_VOTES, EARNED_VOTES = 1.0, 17
"""Held-out rows give out the earned votes. Each model starts with some, against noise."""


def blend_weights(finisher: Finisher, scores: Floats, rows: Ints) -> Floats:
    """scores [models, held rows, width] -> weights [models], which sum to one.

    Greedy selection with replacement, as in Caruana's ensembles.
    """
    task = finisher.task
    rows = rows[sample(len(rows), FITTED_CELLS // task.width, seed=0)]
    scores, target, weight = scores[:, rows], finisher.target[rows], finisher.weight[rows]
    votes = np.full(len(scores), STARTING_VOTES)

    def loss(votes: Floats) -> float:
        blended = np.tensordot(votes / votes.sum(), scores, 1)
        return float(weight @ task.row_losses(task.predictions(blended), target))

    for _ in range(EARNED_VOTES):
        votes = min(votes + np.eye(len(votes)), key=loss)
    return votes / votes.sum()


def blended(finisher: Finisher, scores: Floats) -> Scores:
    return lambda rows: np.tensordot(blend_weights(finisher, scores, rows), scores, 1)


def blend_record(members: list[ModelRecord], weights: Floats) -> ModelRecord:
    return ModelRecord(
        name="blend",
        family="blend",
        recipe={},
        parameters=sum(member.parameters for member in members),
        settings=sum(member.settings for member in members),
        preprocessing=list(dict.fromkeys(step for x in members for step in x.preprocessing)),
        monotone=all(member.monotone for member in members),
        members={x.name: float(weight) for x, weight in zip(members, weights, strict=True)},
    )
