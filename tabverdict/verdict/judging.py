"""Judge the models: figures, comparison, ruling, and the evidence that the page shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tabverdict.calibration.settings import DecisionSettings
from tabverdict.metrics import significant
from tabverdict.models.records import ModelRecord, OutOfFold
from tabverdict.models.registry import BASELINE
from tabverdict.verdict.comparison import compare_estimates
from tabverdict.verdict.costs import Cost
from tabverdict.verdict.curves import deciles, decisions, model_curves
from tabverdict.verdict.evaluation import Breakdown, Curve, Evaluation, Gain, Slice
from tabverdict.verdict.influence import estimate
from tabverdict.verdict.ruling import objections_to, rule
from tabverdict.verdict.scoring import Figures, ScoredRows, figures, take
from tabverdict.verdict.settings import VerdictSettings
from tabverdict.verdict.slices import Division

RIVAL_ANCHORS = ("linear", "incumbent")
"""Those that someone might use instead of the champion."""


@dataclass(frozen=True)
class ModelResults:
    """Everything that is to be judged."""

    records: Mapping[str, ModelRecord]
    costs: Mapping[str, Cost]
    references: Sequence[str]
    load: Callable[[str], OutOfFold]
    """A model's or anchor's results on the judged rows.

    They are loaded one at a time, since a million rows of 100 classes take most of a gigabyte.
    """


def evaluate(
    rows: ScoredRows,
    field: ModelResults,
    divisions: Sequence[Division],
    metric: str,
    settings: VerdictSettings,
    decision: DecisionSettings,
    seed: int,
) -> Evaluation:
    found, estimates = {}, {}
    curves: dict[str, dict[str, Curve]] = {}
    for name in [*field.records, *field.references]:
        result = field.load(name)
        found[name] = figures(rows, result, settings.precision)
        if name in field.records or name in RIVAL_ANCHORS:
            estimates[name] = estimate(rows, result, metric)
        if name in field.records:
            for kind, curve in model_curves(rows, result).items():
                curves.setdefault(kind, {})[name] = curve
        del result

    rivals = {name: estimates.pop(name) for name in RIVAL_ANCHORS if name in estimates}
    comparison = compare_estimates(rows, estimates, metric, settings.confidence)
    objections = {
        name: objections_to(record, field.costs[name], settings)
        for name, record in field.records.items()
    }
    ruling = rule(comparison.gains, field.records, objections, settings)
    over_anchors: dict[str, Gain] = {}
    for name, rival in rivals.items():
        pair = {BASELINE: rival, name: estimates[ruling.champion]}
        over_anchors |= compare_estimates(rows, pair, metric, settings.confidence).gains

    shown = list(dict.fromkeys([BASELINE, ruling.challenger]))
    breakdowns = _break_down(rows, field, shown, divisions, settings.precision)
    champion = field.load(ruling.champion)
    return Evaluation(
        settings=settings,
        decision=decision,
        seed=seed,
        seeds=len(estimates[BASELINE].by_seed),
        rows=len(rows.target),
        records=dict(field.records),
        figures=found,
        comparison=comparison,
        over_anchors=over_anchors,
        ruling=ruling,
        curves=curves,
        deciles=deciles(rows, champion),
        confusion=decisions(rows, champion),
        breakdowns=breakdowns,
    )


def _break_down(
    rows: ScoredRows,
    field: ModelResults,
    models: Sequence[str],
    divisions: Sequence[Division],
    precision: float,
) -> list[Breakdown]:
    results = {name: field.load(name) for name in models} if divisions else {}
    breakdowns = []
    for division in divisions:
        slices = []
        for label, positions in division.parts:
            part = rows.take(positions)
            if not part.weight.any():
                continue
            mean = float(np.average(part.target, weights=part.weight))
            slices.append(
                Slice(
                    label=label,
                    rows=len(positions),
                    mean_target=None if rows.task.kind == "multiclass" else mean,
                    figures={
                        name: figures(part, take(result, positions), precision)
                        for name, result in results.items()
                    },
                )
            )
        breakdowns.append(Breakdown(column=division.column, kind=division.kind, slices=slices))
    return breakdowns


def _rounded(number: float | None) -> float | None:
    """Four decimals, or three digits for a figure as small as an RMSE in tiny units."""
    if number is None:
        return None
    return round(number, 4) + 0.0 if abs(number) >= 0.01 else significant(number, 3)


def tracked_metrics(evaluation: Evaluation) -> dict[str, Mapping[str, float | str | None]]:
    """reports/metrics.json: few enough figures for `dvc exp show` to stay readable."""
    ruling, metric = evaluation.ruling, evaluation.comparison.metric
    gain = evaluation.comparison.gains[ruling.challenger]

    def tracked(name: str, found: Figures) -> Figures:
        if name not in evaluation.records:
            return {metric: _rounded(found[metric])}
        at_threshold = ("flagged", "precision", "recall")
        return {key: _rounded(x) for key, x in found.items() if key not in at_threshold}

    return {
        "verdict": {
            "outcome": ruling.outcome,
            "champion": ruling.champion,
            "challenger": ruling.challenger,
            "metric": metric,
            "gain": _rounded(gain.gain),
            "gain_low": _rounded(gain.low),
            "gain_high": _rounded(gain.high),
            "detectable_gain": _rounded(gain.detectable),
        },
        **{name: tracked(name, found) for name, found in evaluation.figures.items()},
    }
