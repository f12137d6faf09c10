"""Weigh several models' scores into one."""

import numpy as np

from tabverdict.arrays import Floats, Ints, sample
from tabverdict.calibration.cross_fitting import Calibrated, CrossFitter, Scores
from tabverdict.models.records import ModelRecord, TrainedModel

FITTED_CELLS = 100_000
SELECTION_STEPS = 17


def blend_weights(fitter: CrossFitter, scores: Floats, rows: Ints) -> Floats:
    """scores [models, rows, width] -> weights [models], which sum to one.

    Greedy ensemble selection (Caruana et al., 2004), from one copy of each model, against noise.
    """
    task = fitter.task
    rows = rows[sample(len(rows), FITTED_CELLS // task.width, seed=0)]
    scores, target, weight = scores[:, rows], fitter.target[rows], fitter.weight[rows]
    copies = np.ones(len(scores))

    def loss(copies: Floats) -> float:
        blended = np.tensordot(copies / copies.sum(), scores, 1)
        return float(weight @ task.row_losses(task.predictions(blended), target))

    for _ in range(SELECTION_STEPS):
        copies = min(copies + np.eye(len(copies)), key=loss)
    return copies / copies.sum()


def blend(fitter: CrossFitter, models: list[TrainedModel]) -> Calibrated:
    def blended(scores: Floats) -> Scores:
        return lambda rows: np.tensordot(blend_weights(fitter, scores, rows), scores, 1)

    repeats = np.stack([model.out_of_fold.predictions for model in models], axis=1)
    out_of_fold = fitter.cross_fit([blended(scores) for scores in repeats])
    weights = blend_weights(fitter, repeats[0], fitter.all_rows)
    postprocessing = fitter.fit(np.tensordot(weights, repeats[0], 1), fitter.all_rows)
    record = _record([model.record for model in models], weights)
    members = list(zip(models, weights.tolist(), strict=True))
    return Calibrated(record, members, postprocessing, out_of_fold)


def _record(members: list[ModelRecord], weights: Floats) -> ModelRecord:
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
