"""Compare a model's scores, and how they meet any labels, with what its file recorded."""

import math

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.drift.distributions import bin_counts, histogram_bars, upper_bound
from tabverdict.drift.findings import Action, Alert, Bar, Change, PerformanceDrift, ScoreDrift
from tabverdict.drift.performance import measure_performance
from tabverdict.drift.periods import seen_range
from tabverdict.drift.significance import SCORE_TOLERANCE, ShareTest, critical_value
from tabverdict.runtime.card import Reference, ScoreReference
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
    return max(drifts, key=lambda result: (bool(result[1]), result[0].distance.value))


def _compare_score(
    name: str, recorded: ScoreReference, values: Floats, test: ShareTest
) -> tuple[ScoreDrift, list[Alert]]:
    histogram, was, mean = recorded.histogram, recorded.moments.mean, float(values.mean())
    counts = bin_counts(values, histogram.edges)
    gap = test.compare_bins(histogram, counts, SCORE_TOLERANCE, recorded.share_ranges)
    drift = ScoreDrift(name=name, mean=Change(recorded=was, now=mean), distance=gap.distance)
    # Scores that crowd together change bins at the slightest shift, so an alert also needs
    # them to have moved some way: the area between the distributions, or between the means.
    before, after = (np.cumsum(x)[:-1] / np.sum(x) for x in (histogram.counts, counts))
    gaps = np.abs(after - np.clip(after, *seen_range(before, recorded.share_ranges, test.span)))
    area = float(np.minimum(gaps[:-1], gaps[1:]) @ np.diff(histogram.edges))
    shift = abs(mean - np.clip(mean, *seen_range([was], recorded.mean_ranges, test.span)).item())
    least = SCORE_MOVEMENT * recorded.target_deviation
    if not gap.distance.exceeded or max(area, shift) <= least:
        return drift, []
    change = f"averages {mean:.4g}, against {was:.4g} on out-of-fold rows"
    if shift <= least:
        bound = upper_bound(histogram, gap.position)
        change = f"is {bound} in {gap.now:.1%} of rows, against {gap.in_training}"
    message = f"The scores have moved: {name} {change}."
    chart = histogram_bars(histogram, counts, gap.position)
    return drift, [Alert(code="score", column=None, message=message, action="retrain", chart=chart)]


def compare_performance(
    task: Task, reference: Reference, predictions: Floats, target: Floats, span: float
) -> tuple[PerformanceDrift, list[Alert]]:
    was = reference.performance
    now = measure_performance(task, predictions, target, reference.scores)
    # Each array holds the loss, then each output's bias, then each output's slope.
    (old, old_spread), (new, new_spread) = (
        np.transpose([(term.mean, term.deviation) for term in (x.loss, *x.bias, *x.slope)])
        for x in (was, now)
    )
    deviations = [score.target_deviation for score in reference.scores]
    tolerances = [max(LOSS_TOLERANCE * was.loss.mean, LOSS_FLOOR * max(deviations))]
    tolerances += [CALIBRATION_TOLERANCE * deviation for deviation in deviations] * 2
    rows, recorded_rows = len(target), sum(reference.scores[0].histogram.counts)
    # Rare, large errors are often absent from a small sample, so the wider spread is used.
    errors = np.maximum(old_spread, new_spread) * math.sqrt(1 / recorded_rows + 1 / rows)
    limits = np.hypot(tolerances, critical_value(len(old)) * errors)
    low, high = seen_range(old, reference.performance_ranges, span)
    # Above zero where a mean's size grew by more than noise and tolerance allow.
    excess = np.maximum(new - np.maximum(high, abs(old)), np.minimum(low, -abs(old)) - new) - limits
    biases, slopes = np.split(excess[1:], 2)

    worst = int(biases.argmax())
    bias = Change(recorded=was.bias[worst].mean, now=now.bias[worst].mean)
    metrics = {name: Change(recorded=x, now=now.metrics[name]) for name, x in was.metrics.items()}
    drift = PerformanceDrift(rows=rows, metrics=metrics, bias=bias)
    if rows < FEWEST_LABELS:
        return drift, []

    def chart(label: str, term: int, sign: int = 1) -> list[Bar]:
        return [Bar(label=label, recorded=sign * old[term], now=sign * new[term], is_share=False)]

    ordered = now.discrimination >= DISCRIMINATION_KEPT * was.discrimination
    calibrated = excess[1:].max() <= 0
    action: Action = "recalibrate" if ordered and not calibrated else "retrain"
    alerts = []
    if excess[0] > 0:
        loss = "Mean absolute error" if task.kind == "regression" else "Log loss"
        message = f"{loss} is {now.loss.mean:.4g}, against {was.loss.mean:.4g} on out-of-fold rows."
        bars = chart(loss.lower(), 0)
        alerts.append(Alert(code="loss", column=None, message=message, action=action, chart=bars))
    if not calibrated:
        if biases[worst] > 0:
            subject = f" for {task.classes[worst]!r}" if task.kind == "multiclass" else ""
            gap = now.bias[worst].mean
            side = "low" if gap > 0 else "high"
            message = f"Predictions{subject} are too {side}, by {abs(gap):.3g} on average."
            bars = chart("label minus prediction", 1 + worst)
        else:
            term = 1 + task.width + int(slopes.argmax())
            side = "over" if new[term] < 0 else "under"
            message = f"Predictions are now {side}confident for their labels."
            bars = chart("overconfidence", term, sign=-1)
        if new[0] < old[0] - limits[0]:
            message += " The loss is far below the recorded one: did the model train on these rows?"
        alerts.append(
            Alert(code="calibration", column=None, message=message, action=action, chart=bars)
        )
    return drift, alerts
