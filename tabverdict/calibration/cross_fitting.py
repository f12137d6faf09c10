"""Fit calibrator, threshold or interval, and score them on rows that did not fit them."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tabverdict.arrays import Floats, Ints
from tabverdict.calibration.calibrator import Calibrator, fit_calibrator
from tabverdict.calibration.conformal import Conformal, fit_conformal
from tabverdict.calibration.settings import CalibrationSettings, DecisionSettings
from tabverdict.calibration.threshold import (
    choose_threshold,
    needed_columns,
    outcome_values,
    refit_threshold,
    safe_capacity,
)
from tabverdict.features.history import validation_leads
from tabverdict.io.files import atomic
from tabverdict.io.parquet import read_table
from tabverdict.models.records import ModelRecord, OutOfFold, TrainedModel
from tabverdict.split.plan import Plan
from tabverdict.split.rule import Fold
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
    bounds: tuple[float | None, float | None] = (None, None)
    """Those that the schema declares for the target."""
    leads: Floats | None = None
    """Where the model file knows them, and so can widen its intervals with them."""

    @classmethod
    def load(
        cls,
        development: Path,
        plan: Plan,
        schema: Schema,
        calibration: CalibrationSettings,
        decision: DecisionSettings,
    ) -> "CrossFitter":
        target, weight = schema.target.column, schema.column_with("weight")
        table = read_table(development, needed_columns(schema, decision)).take(plan.validation_rows)
        weights = table[weight].to_numpy() if weight else np.ones(len(table))
        values = outcome_values(decision, schema, table)
        labels = table[target].to_numpy()
        bounds = schema.columns[target].min, schema.columns[target].max
        leads = validation_leads(schema, plan) if schema.lead else None
        return cls(plan, schema.task, labels, weights, values, calibration, decision, bounds, leads)

    @property
    def all_rows(self) -> Ints:
        return np.arange(len(self.target))

    def _leads(self, rows: Ints) -> Floats | None:
        return None if self.leads is None else self.leads[rows]

    def fit(self, scores: Floats, rows: Ints) -> Postprocessing:
        scores, target, weight = scores[rows], self.target[rows], self.weight[rows]
        development, settings = self.plan.validation_rows[rows], self.calibration

        def folds_of(some: Ints) -> tuple[Fold, ...]:
            return self.plan.inner(development[some], seed=0)

        calibrator = fit_calibrator(self.task, scores, target, weight, settings.method, folds_of)
        predicted = calibrator.predictions(self.task, scores)[:, 0]
        if not self.task.classes:
            times = None if self.plan.times is None else self.plan.times[development]
            wanted = settings.coverage, self.bounds, self.task.quantiles
            conformal = fit_conformal(predicted, target, weight, *wanted, times, self._leads(rows))
            return Postprocessing(calibrator, conformal=conformal, coverage=settings.coverage)
        if self.task.kind != "binary":
            return Postprocessing(calibrator)
        decision = self.decision
        if decision.capacity:
            units = None if self.plan.groups is None else self.plan.groups[development]
            capacity = safe_capacity(decision.capacity, predicted, weight, units)
            decision = decision.model_copy(update={"capacity": capacity})
        values = None if self.values is None else self.values[rows]
        threshold = choose_threshold(predicted, target, decision, values, weight)
        return Postprocessing(calibrator, threshold=threshold)

    def fit_for_refit(self, scores: Floats, recombined: Floats) -> Postprocessing:
        """What ships. `recombined` is as in `TrainedModel`."""
        fitted, given = self.fit(scores, self.all_rows), self.decision.threshold
        capped = self.decision.capacity is not None
        if fitted.threshold is None or (given is not None and not capped):
            return fitted
        folds, refit = fitted.calibrator.predictions(self.task, recombined)
        if fitted.threshold == given:
            # It stays unless the capacity binds, which it may do for the refit alone.
            fill_capacity = self.decision.model_copy(update={"threshold": 0.0})
            fitted = replace(self, decision=fill_capacity).fit(scores, self.all_rows)
        moved = refit_threshold(fitted.threshold or 0, folds, refit, capped)
        return replace(fitted, threshold=max(moved, given or 0))

    def cross_fit(self, repeats: list[Scores]) -> OutOfFold:
        shape, binary = (len(repeats), len(self.target)), self.task.kind == "binary"
        levels = len(self.task.quantiles)
        result = OutOfFold(
            np.empty((*shape, self.task.width)),
            flagged=np.empty(shape, bool) if binary else None,
            interval=None if self.task.classes else np.empty((*shape, 2)),
            quantiles=np.empty((*shape, levels)) if levels else None,
            uncalibrated=np.empty((*shape, 1)) if binary else None,
        )
        for repeat, scores_given in enumerate(repeats):
            for number, fold in enumerate(self.plan.cross_fitting):
                scores = scores_given(fold.train)
                fitted = self.fit(scores, fold.train)
                # The first fold also fills in the rows that are never scored.
                rows = fold.validation if number else self.all_rows
                predicted = fitted.calibrator.predictions(self.task, scores[rows])
                if result.flagged is not None and result.uncalibrated is not None:
                    result.flagged[repeat, rows] = predicted[:, 0] >= (fitted.threshold or 0)
                    result.uncalibrated[repeat, rows] = scores[rows]
                if result.interval is not None and fitted.conformal:
                    known = predicted[:, 0], self._leads(rows)
                    result.interval[repeat, rows] = fitted.conformal.interval(*known)
                    if result.quantiles is not None:
                        result.quantiles[repeat, rows] = fitted.conformal.quantiles(*known)
                    predicted = np.clip(predicted, *fitted.conformal.bounds)
                result.predictions[repeat, rows] = predicted
        return result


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
        return None if self.record.members else self.members[0][0].lightgbm_text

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
    postprocessing = fitter.fit_for_refit(repeats[0], model.recombined)
    return Calibrated(model.record, [(model, 1.0)], postprocessing, out_of_fold)


def fixed(scores: Floats) -> Scores:
    return lambda _: scores


def best_of(fitter: CrossFitter, alternatives: Floats) -> Scores:
    """Of [alternatives, rows, width], the scores with the least loss on the rows that choose."""
    task = fitter.task
    losses = np.array([task.row_losses(task.predictions(x), fitter.target) for x in alternatives])
    return lambda rows: alternatives[np.argmin(losses[:, rows] @ fitter.weight[rows])]
