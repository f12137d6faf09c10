"""Fit what turns scores into answers, and score it on rows that did not make it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tabverdict.arrays import Floats, Ints
from tabverdict.calibration.calibrator import Calibrator, fit_calibrator
from tabverdict.calibration.conformal import Conformal, fit_conformal
from tabverdict.calibration.settings import CalibrationSettings, DecisionSettings
from tabverdict.calibration.threshold import (
    check_decision,
    choose_threshold,
    needed_columns,
    outcome_values,
)
from tabverdict.io.parquet import read_table
from tabverdict.models.records import OutOfFold
from tabverdict.split.plan import Plan
from tabverdict.table.schema import Schema
from tabverdict.task import Task

Scores = Callable[[Ints], Floats]
"""Scores [held rows, width], given the positions from which any choice in them may be made."""


@dataclass(frozen=True)
class Finish:
    calibrator: Calibrator
    threshold: float | None = None
    conformal: Conformal | None = None


@dataclass(frozen=True)
class Finisher:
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
        development: Path,
        plan: Plan,
        schema: Schema,
        calibration: CalibrationSettings,
        decision: DecisionSettings,
    ) -> "Finisher":
        check_decision(decision, schema)
        target, weight = schema.target.column, schema.column_with("weight")
        table = read_table(development, needed_columns(schema, decision)).take(plan.validation_rows)
        weights = table[weight].to_numpy() if weight else np.ones(len(table))
        values = outcome_values(decision, schema, table)
        labels = table[target].to_numpy()
        return cls(plan, schema.task, labels, weights, values, calibration, decision)

    @property
    def everyone(self) -> Ints:
        return np.arange(len(self.target))

    def fit(self, scores: Floats, rows: Ints) -> Finish:
        scores, target, weight = scores[rows], self.target[rows], self.weight[rows]
        calibrator = fit_calibrator(self.task, scores, target, weight, self.calibration.method)
        predicted = calibrator.predictions(self.task, scores)[:, 0]
        if self.task.kind == "binary":
            values = None if self.values is None else self.values[rows]
            threshold = choose_threshold(predicted, target, self.decision, values, weight)
            return Finish(calibrator, threshold=threshold)
        if self.task.kind == "regression":
            conformal = fit_conformal(predicted, target, weight, self.calibration.coverage)
            return Finish(calibrator, conformal=conformal)
        return Finish(calibrator)

    def cross_fit(self, repeats: list[Scores]) -> OutOfFold:
        shape = (len(repeats), len(self.target))
        predictions = np.empty((*shape, self.task.width))
        flagged = np.empty(shape, bool) if self.task.kind == "binary" else None
        interval = np.empty((*shape, 2)) if self.task.kind == "regression" else None
        for repeat, scores_given in enumerate(repeats):
            for number, part in enumerate(self.plan.cross_fitting):
                scores = scores_given(part.train)
                finish = self.fit(scores, part.train)
                # The first part also fills in the rows that are never scored.
                rows = part.validation if number else self.everyone
                predicted = finish.calibrator.predictions(self.task, scores[rows])
                if flagged is not None and finish.threshold is not None:
                    flagged[repeat, rows] = predicted[:, 0] >= finish.threshold
                if interval is not None and finish.conformal:
                    interval[repeat, rows] = finish.conformal.interval(predicted[:, 0])
                    predicted = np.maximum(predicted, finish.conformal.lowest)
                predictions[repeat, rows] = predicted
        return OutOfFold(predictions, flagged, interval)


def fixed(scores: Floats) -> Scores:
    return lambda _: scores
