"""Evaluate the models: metrics, comparison, ruling, and the evidence that the page shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Ints
from tabverdict.calibration.settings import DecisionSettings
from tabverdict.metrics import significant
from tabverdict.models.records import ModelRecord, OutOfFold
from tabverdict.models.registry import BASELINE
from tabverdict.verdict.comparison import compare_in_turn
from tabverdict.verdict.costs import Cost
from tabverdict.verdict.curves import confusion_matrix, deciles, model_curves
from tabverdict.verdict.evaluation import Breakdown, Curve, Evaluation, Gain, Slice
from tabverdict.verdict.forecasts import by_lead, quantile_scores, through_time
from tabverdict.verdict.ruling import decide, objections_to
from tabverdict.verdict.scoring import AT_THRESHOLD, Figures, ScoredRows, figures, take
from tabverdict.verdict.settings import VerdictSettings
from tabverdict.verdict.slices import Slicing

INCUMBENT, NAIVE, TREE_BLEND = "incumbent", "naive", "tree_blend"


@dataclass(frozen=True)
class ModelResults:
    records: Mapping[str, ModelRecord]
    costs: Mapping[str, Cost]
    references: Sequence[str]
    load: Callable[[str], OutOfFold]
    """A model's or reference model's out-of-fold predictions on the scored rows.

    They are loaded one at a time, since a million rows of 100 classes take most of a gigabyte.
    """
    incumbent_rows: Ints | None = None
    """The positions that have an existing score."""
    has_tree_blend: bool = False


def evaluate(
    rows: ScoredRows,
    models: ModelResults,
    slicings: Sequence[Slicing],
    metric: str,
    settings: VerdictSettings,
    decision: DecisionSettings,
    seed: int,
) -> Evaluation:
    found: dict[str, Figures] = {}
    curves: dict[str, dict[str, Curve]] = {}
    for name in [*models.records, *models.references]:
        result = models.load(name)
        found[name] = figures(rows, result, settings.precision)
        if name in models.records:
            for kind, curve in model_curves(rows, result).items():
                curves.setdefault(kind, {})[name] = curve
        del result

    def gain_over(rival: str, name: str, among: Ints | None = None) -> Gain:
        def load(model: str) -> OutOfFold:
            return models.load(model) if among is None else take(models.load(model), among)

        shared = rows if among is None else rows.take(among)
        return compare_in_turn(shared, [rival, name], load, metric, settings.confidence).gains[name]

    comparison = compare_in_turn(
        rows, list(models.records), models.load, metric, settings.confidence
    )
    over_trees = gain_over(TREE_BLEND, "blend") if models.has_tree_blend else None
    objections = {
        name: objections_to(record, models.costs[name], settings)
        for name, record in models.records.items()
    }
    ruling = decide(comparison.gains, models.records, objections, settings, over_trees)
    over_references = {name: gain_over(name, ruling.champion) for name in models.references}
    having = models.incumbent_rows
    if having is not None and len(np.unique(rows.target[having][rows.weight[having] > 0])) > 1:
        incumbent = take(models.load(INCUMBENT), having)
        found[INCUMBENT] = figures(rows.take(having), incumbent, settings.precision)
        over_references[INCUMBENT] = gain_over(INCUMBENT, ruling.champion, having)
    shown = list(dict.fromkeys([BASELINE, ruling.challenger]))
    breakdowns = _break_down(rows, models, shown, slicings, settings.precision)
    champion = models.load(ruling.champion)
    naive = [name for name in models.references if name == NAIVE]
    compared = [] if rows.task.classes else [ruling.champion, *shown, *naive]
    forecasts = {name: models.load(name) for name in dict.fromkeys(compared)}
    charted = {name: x for name, x in forecasts.items() if name in (ruling.champion, NAIVE)}
    return Evaluation(
        settings=settings,
        decision=decision,
        seed=seed,
        seeds=len(champion.predictions),
        rows=len(rows.target),
        records=dict(models.records),
        figures=found,
        comparison=comparison,
        over_references=over_references,
        incumbent_rows=None if having is None else len(having),
        over_tree_blend=over_trees,
        ruling=ruling,
        curves=curves,
        deciles=deciles(rows, champion),
        confusion=confusion_matrix(rows, champion),
        breakdowns=breakdowns,
        through_time=through_time(rows, charted),
        by_lead=by_lead(rows, forecasts, metric),
        quantiles={name: quantile_scores(rows, x) for name, x in forecasts.items()},
    )


def _break_down(
    rows: ScoredRows,
    models: ModelResults,
    names: Sequence[str],
    slicings: Sequence[Slicing],
    precision: float,
) -> list[Breakdown]:
    results = {name: models.load(name) for name in names} if slicings else {}
    breakdowns = []
    for slicing in slicings:
        slices = []
        for label, where in slicing.slices:
            inside = rows.take(where)
            if not inside.weight.any():
                continue
            mean = float(np.average(inside.target, weights=inside.weight))
            shown = None if rows.task.width > 1 else mean
            found = {key: figures(inside, take(x, where), precision) for key, x in results.items()}
            slices.append(Slice(label=label, rows=len(where), mean_target=shown, figures=found))
        breakdowns.append(Breakdown(column=slicing.column, kind=slicing.kind, slices=slices))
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
        if name not in evaluation.records and name != NAIVE:
            return {metric: _rounded(found[metric])}
        return {key: _rounded(x) for key, x in found.items() if key not in AT_THRESHOLD}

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
