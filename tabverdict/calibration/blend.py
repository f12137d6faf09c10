"""Weigh several models' scores into one."""

import numpy as np

from tabverdict.arrays import Floats, Ints, sample
from tabverdict.calibration.cross_fitting import Calibrated, CrossFitter, Scores
from tabverdict.models.records import ModelRecord, OutOfFold, TrainedModel

FITTED_CELLS = 100_000
SELECTION_STEPS = 17


def blend_weights(fitter: CrossFitter, scores: Floats, rows: Ints, metric: str = "auto") -> Floats:
    """scores [models, rows, width] -> weights [models], which sum to one.

    Greedy ensemble selection (Caruana et al., 2004). Each model that it picks gets one more
    copy, which shrinks noisy weights towards equal ones, and any other gets no weight.
    """
    task = fitter.task.trained_for(metric)
    rows = rows[sample(len(rows), FITTED_CELLS // task.width, seed=0)]
    scores, target, weight = scores[:, rows], fitter.target[rows], fitter.weight[rows]
    copies = np.zeros(len(scores))

    def loss(copies: Floats) -> float:
        blended = np.tensordot(copies / copies.sum(), scores, 1)
        return float(weight @ task.row_losses(task.predictions(blended), target))

    for _ in range(SELECTION_STEPS):
        copies = min(copies + np.eye(len(copies)), key=loss)
    copies += copies > 0
    return copies / copies.sum()


def cross_fit_blend(fitter: CrossFitter, models: list[TrainedModel]) -> OutOfFold:
    loss = models[0].record.loss

    def blended(scores: Floats) -> Scores:
        return lambda rows: np.tensordot(blend_weights(fitter, scores, rows, loss), scores, 1)

    repeats = np.stack([model.out_of_fold.predictions for model in models], axis=1)
    return fitter.cross_fit([blended(scores) for scores in repeats])


def blend(fitter: CrossFitter, models: list[TrainedModel]) -> Calibrated:
    scores = np.stack([model.out_of_fold.predictions[0] for model in models])
    weights = blend_weights(fitter, scores, fitter.all_rows, models[0].record.loss)
    recombined = np.tensordot(weights, [model.recombined for model in models], 1)
    postprocessing = fitter.fit_for_refit(np.tensordot(weights, scores, 1), recombined)
    by_name = {x.record.name: w for x, w in zip(models, weights.tolist(), strict=True)}
    members = [(model, weight) for model in models if (weight := by_name[model.record.name])]
    record = _record([model.record for model, _ in members], by_name)
    return Calibrated(record, members, postprocessing, cross_fit_blend(fitter, models))


def _record(members: list[ModelRecord], weights: dict[str, float]) -> ModelRecord:
    return ModelRecord(
        name="blend",
        family="blend",
        recipe={},
        parameters=sum(member.parameters for member in members),
        settings=sum(member.settings for member in members),
        preprocessing=list(dict.fromkeys(step for x in members for step in x.preprocessing)),
        monotone=all(member.monotone for member in members),
        loss=members[0].loss,
        members=weights,
    )
