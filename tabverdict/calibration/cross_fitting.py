"""Fit calibrator, threshold or interval, and score them on rows that did not fit them."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats, Ints
from tabverdict.calibration.calibrator import Calibrator, fit_calibrator
from tabverdict.calibration.conformal import Conformal, fit_conformal
from tabverdict.calibration.settings import CalibrationSettings, DecisionSettings
from tabverdict.calibration.threshold import (
    choose_threshold,
    outcome_values,
)
from tabverdict.io.files import atomic
from tabverdict.models.records import ModelRecord, OutOfFold, TrainedModel
from tabverdict.split.plan import Plan
from tabverdict.table.schema import Schema
from tabverdict.task import Task

Scores = Callable[[Ints], Floats]
"""Scores [validation rows, width], given the rows on which any choice in them may rest."""


@dataclass(frozen=True)
class Postprocessing:
    calibrator: Calibrator
    threshold: float | None = None
    conformal: Conformal | None = None
    coverage: float | None = None


@dataclass(frozen=True)
class CrossFitter:
    """The arrays are those of `plan.validation_rows`."""

    plan: Plan
    task: Task
    target: Floats
    weight: Floats
    values: Floats | None
    calibration: CalibrationSettings
    decision: DecisionSettings

    @classmethod
    def of(
        cls,
        development: pa.Table,
        plan: Plan,
        schema: Schema,
        calibration: CalibrationSettings,
        decision: DecisionSettings,
    ) -> "CrossFitter":
        """`development` holds the `needed_columns`."""
        target, weight = schema.target.column, schema.column_with("weight")
        table = development.take(plan.validation_rows)
        weights = table[weight].to_numpy() if weight else np.ones(len(table))
        values = outcome_values(decision, schema, table)
        labels = table[target].to_numpy()
        return cls(plan, schema.task, labels, weights, values, calibration, decision)

    @property
    def all_rows(self) -> Ints:
        return np.arange(len(self.target))

    def fit(self, scores: Floats, rows: Ints) -> Postprocessing:
        scores, target, weight = scores[rows], self.target[rows], self.weight[rows]
        calibrator = fit_calibrator(self.task, scores, target, weight, self.calibration.method)
        predicted = calibrator.predictions(self.task, scores)[:, 0]
        if self.task.kind == "binary":
            values = None if self.values is None else self.values[rows]
            threshold = choose_threshold(predicted, target, self.decision, values, weight)
            return Postprocessing(calibrator, threshold=threshold)
        if not self.task.classes:
            conformal = fit_conformal(predicted, target, weight, self.calibration.coverage)
            return Postprocessing(
                calibrator, conformal=conformal, coverage=self.calibration.coverage
            )
        return Postprocessing(calibrator)

    def cross_fit(self, repeats: list[Scores]) -> OutOfFold:
        shape = (len(repeats), len(self.target))
        predictions = np.empty((*shape, self.task.width))
        flagged = np.empty(shape, bool) if self.task.kind == "binary" else None
        interval = np.empty((*shape, 2)) if self.task.kind == "regression" else None
        for repeat, scores_given in enumerate(repeats):
            for number, fold in enumerate(self.plan.cross_fitting):
                scores = scores_given(fold.train)
                postprocessing = self.fit(scores, fold.train)
                # The first fold also fills in the rows that are never scored.
                rows = fold.validation if number else self.all_rows
                predicted = postprocessing.calibrator.predictions(self.task, scores[rows])
                if flagged is not None and postprocessing.threshold is not None:
                    flagged[repeat, rows] = predicted[:, 0] >= postprocessing.threshold
                if interval is not None and postprocessing.conformal:
                    interval[repeat, rows] = postprocessing.conformal.interval(predicted[:, 0])
                    predicted = np.maximum(predicted, postprocessing.conformal.lowest)
                predictions[repeat, rows] = predicted
        return OutOfFold(predictions, flagged, interval)


@dataclass(frozen=True)
class Calibrated:
    """A model or a blend that is ready for export."""

    record: ModelRecord
    members: list[tuple[TrainedModel, float]]
    """With their weights."""
    postprocessing: Postprocessing
    out_of_fold: OutOfFold

    @property
    def lightgbm_text(self) -> str | None:
        """With which a single LightGBM model is explained exactly."""
        return self.members[0][0].lightgbm_text if len(self.members) == 1 else None

    def save(self, folder: Path, model_file: bytes) -> None:
        chosen = self.postprocessing
        facts = {
            "calibration": "conformal intervals" if chosen.conformal else chosen.calibrator.name,
            "threshold": chosen.threshold,
            "coverage": chosen.coverage,
            "sha256": hashlib.sha256(model_file).hexdigest(),
        }
        with atomic(folder) as scratch:
            self.record.model_copy(update=facts).save(scratch)
            self.out_of_fold.save(scratch)


def calibrate(fitter: CrossFitter, model: TrainedModel) -> Calibrated:
    repeats = model.out_of_fold.predictions
    out_of_fold = fitter.cross_fit([fixed(scores) for scores in repeats])
    postprocessing = fitter.fit(repeats[0], fitter.all_rows)
    return Calibrated(model.record, [(model, 1.0)], postprocessing, out_of_fold)


def fixed(scores: Floats) -> Scores:
    return lambda _: scores
