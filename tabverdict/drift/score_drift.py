"""Compare a model's scores, and how they meet any labels, with what its file recorded."""

import math

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.drift.distributions import bin_counts
from tabverdict.drift.findings import Action, Alert, Change, PerformanceDrift, ScoreDrift
from tabverdict.drift.performance import measure_performance
from tabverdict.drift.significance import SCORE_TOLERANCE, ShareTest, critical_value
from tabverdict.runtime.card import Moments, Reference, ScoreReference
from tabverdict.task import Task

# As shares of the target's standard deviation.
SCORE_MOVEMENT = 0.1
CALIBRATION_TOLERANCE = 0.06
LOSS_FLOOR = 0.01

LOSS_TOLERANCE = 0.1
"""As a share of the recorded loss."""
DISCRIMINATION_KEPT = 0.8
FEWEST_LABELS = 30


def compare_scores(
    task: Task, reference: Reference, predictions: Floats, test: ShareTest
) -> tuple[ScoreDrift, list[Alert]]:
    """With several classes, the result is that of the one whose probability moved most."""
    names = [f"probability_{label}" for label in task.classes[-task.width :]] or ["prediction"]
    drifts = [
        _compare_score(name, recorded, values, test)
        for name, recorded, values in zip(names, reference.scores, predictions.T, strict=True)
    ]
    drift, moved = max(drifts, key=lambda result: (result[1], result[0].distance.value))
    message = (
        f"The scores have moved: {drift.name} averages {drift.mean.now:.4g}, "
        f"against {drift.mean.recorded:.4g} on out-of-fold rows."
    )
    alert = Alert(code="score", column=None, message=message, action="retrain")
    return drift, [alert] if moved else []


def _compare_score(
    name: str, recorded: ScoreReference, values: Floats, test: ShareTest
) -> tuple[ScoreDrift, bool]:
    histogram = recorded.histogram
    counts = bin_counts(values, histogram.edges)
    distance = test.compare_bins(histogram, counts, SCORE_TOLERANCE)
    # Scores that crowd together change bins at the slightest shift, so an alert also needs
    # them to have moved some way: the area between the distributions, or between the means.
    gaps = np.abs(
        np.cumsum(counts / len(values) - np.divide(histogram.counts, sum(histogram.counts)))
    )
    area = float(np.minimum(gaps[:-2], gaps[1:-1]) @ np.diff(histogram.edges))
    mean = float(values.mean())
    movement = max(area, abs(mean - recorded.moments.mean))
    drift = ScoreDrift(
        name=name, mean=Change(recorded=recorded.moments.mean, now=mean), distance=distance
    )
    return drift, distance.exceeded and movement > SCORE_MOVEMENT * recorded.target_deviation


def compare_performance(
    task: Task, reference: Reference, predictions: Floats, target: Floats
) -> tuple[PerformanceDrift, list[Alert]]:
    was, now = (
        reference.performance,
        measure_performance(task, predictions, target, reference.scores),
    )
    critical = critical_value(1 + 2 * task.width)
    rows = len(target)

    def excess(old: Moments, new: Moments, tolerance: float) -> float:
        """Above zero when the mean's size grew by more than noise and tolerance allow."""
        # Rare, large errors are often absent from a small sample, so the wider spread is used.
        error = max(old.deviation, new.deviation) * math.sqrt(1 / reference.rows + 1 / rows)
        return abs(new.mean) - abs(old.mean) - math.hypot(tolerance, critical * error)

    deviations = [score.target_deviation for score in reference.scores]
    biases, slopes = (
        [
            excess(old, new, CALIBRATION_TOLERANCE * deviation)
            for old, new, deviation in zip(before, after, deviations, strict=True)
        ]
        for before, after in ((was.bias, now.bias), (was.slope, now.slope))
    )
    worst = int(np.argmax(biases))
    bias = Change(recorded=was.bias[worst].mean, now=now.bias[worst].mean)
    metrics = {
        name: Change(recorded=was.metrics.get(name), now=x) for name, x in now.metrics.items()
    }
    drift = PerformanceDrift(rows=rows, metrics=metrics, bias=bias)
    if rows < FEWEST_LABELS:
        return drift, []

    ordered = now.discrimination >= DISCRIMINATION_KEPT * was.discrimination
    calibrated = max(*biases, *slopes) <= 0
    action: Action = "recalibrate" if ordered and not calibrated else "retrain"
    alerts = []
    tolerance = max(LOSS_TOLERANCE * was.loss.mean, LOSS_FLOOR * max(deviations))
    if excess(was.loss, now.loss, tolerance) > 0:
        loss = "Mean absolute error" if task.kind == "regression" else "Log loss"
        message = f"{loss} is {now.loss.mean:.4g}, against {was.loss.mean:.4g} on out-of-fold rows."
        alerts.append(Alert(code="loss", column=None, message=message, action=action))
    if not calibrated:
        message = "Predictions are now over- or underconfident for their labels."
        if biases[worst] > 0:
            subject = f" for {task.classes[worst]!r}" if task.kind == "multiclass" else ""
            gap = now.bias[worst].mean
            side = "low" if gap > 0 else "high"
            message = f"Predictions{subject} are too {side}, by {abs(gap):.3g} on average."
        if excess(now.loss, was.loss, tolerance) > 0:
            message += " The loss is far below the recorded one: did the model train on these rows?"
        alerts.append(Alert(code="calibration", column=None, message=message, action=action))
    return drift, alerts
