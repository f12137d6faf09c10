"""The rows on which models are scored, the judging metric, and one model's metrics on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats, Ints
from tabverdict.calibration.settings import DecisionSettings
from tabverdict.calibration.threshold import check_decision, outcome_values, realised_values
from tabverdict.errors import InputError
from tabverdict.metrics import (
    Ranking,
    confusion,
    pinball_terms,
    pr_auc,
    ratio,
    recall_at_precision,
    roc_auc,
    summarise,
)
from tabverdict.models.records import OutOfFold
from tabverdict.table.schema import Schema
from tabverdict.task import Task
from tabverdict.verdict.settings import VerdictSettings

VALUE_ROWS = 1000
"""Money is stated for this many rows."""

AT_THRESHOLD = ("flagged", "precision", "recall")

Figures = dict[str, float | None]


@dataclass(frozen=True)
class ScoredRows:
    task: Task
    target: Floats
    weight: Floats
    values: Floats | None = None
    """[rows, 4], as `threshold.outcome_values` gives them."""
    groups: Ints | None = None
    """Each row's entity, where the rows of one entity are not independent."""
    times: Floats | None = None
    """Each row's time, where rows that are close in time are not independent."""
    periods: Ints | None = None
    """Under a time split, each row's period. Different periods were scored by different fits."""
    leads: Floats | None = None
    """Under a horizon, how far ahead each row was predicted."""

    @classmethod
    def of(
        cls,
        schema: Schema,
        decision: DecisionSettings,
        table: pa.Table,
        groups: Ints | None = None,
        times: Floats | None = None,
    ) -> "ScoredRows":
        """From a typed table that holds `needed_columns`."""
        target = table[schema.target.column].to_numpy()
        weights = schema.column_with("weight")
        weight = np.ones(len(target)) if weights is None else table[weights].to_numpy()
        if not weight.any():
            raise InputError(f"The weight {weights!r} is zero in every row that is to be scored.")
        values = outcome_values(decision, schema, table)
        return cls(schema.task, target, weight, values, groups, times)

    def take(self, positions: Ints) -> "ScoredRows":
        arrays = {name: x[positions] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return ScoredRows(self.task, **arrays)


def judging_metric(settings: VerdictSettings, decision: DecisionSettings, schema: Schema) -> str:
    """Resolve `verdict.metric`, and refuse settings that do not fit the table."""
    check_decision(decision, schema)
    judges = schema.task.judges
    if settings.metric == "auto":
        return "value" if decision.has_values else judges[0]
    if settings.metric not in judges:
        raise InputError(
            f"params.yaml: verdict.metric is {settings.metric}, which does not fit a "
            f"{schema.task.kind} target. Choose from auto, {', '.join(judges)}."
        )
    if settings.metric == "value" and not decision.has_values:
        raise InputError(
            "params.yaml: verdict.metric is value, but decision.value gives no outcome a value."
        )
    return settings.metric


def take(result: OutOfFold, positions: Ints) -> OutOfFold:
    return OutOfFold(**{name: x[:, positions] for name, x in vars(result).items() if x is not None})


def value_terms(rows: ScoredRows, result: OutOfFold, seed: int) -> Floats:
    """The terms whose mean is the metric `value`."""
    assert rows.values is not None and result.flagged is not None
    return VALUE_ROWS * realised_values(rows.values, rows.target, result.flagged[seed])


def rankings(rows: ScoredRows, result: OutOfFold, seed: int) -> list[tuple[Ints, Ranking, float]]:
    """A binary model's rankings: the rows in each, their order, and their share of positives.

    One file with one increasing calibrator ships. So rows are ranked by their uncalibrated score,
    and never against another period's, whose fit learned another base rate.
    """
    scores = (result.predictions if result.uncalibrated is None else result.uncalibrated)[
        seed, :, 0
    ]
    groups = [] if rows.periods is None else [rows.periods == x for x in np.unique(rows.periods)]
    mixed = [x for x in groups if len(np.unique(rows.target[x & (rows.weight > 0)])) > 1]
    members = list(map(np.flatnonzero, mixed)) or [np.arange(len(scores))]
    positives = np.array([rows.weight[x] @ rows.target[x] for x in members])
    shares = ratio(positives, positives.sum())
    return [(x, Ranking.of(scores[x]), share) for x, share in zip(members, shares, strict=True)]


def _seed_figures(rows: ScoredRows, result: OutOfFold, seed: int, precision: float) -> Figures:
    found = summarise(rows.task, result.predictions[seed], rows.target, rows.weight, precision)
    if found.get("pr_auc") is not None:
        ranked = rankings(rows, result, seed)
        at_precision = partial(recall_at_precision, floor=precision)
        formulas: dict[str, Callable[..., float]] = {
            "pr_auc": pr_auc,
            "roc_auc": roc_auc,
            "recall_at_precision": at_precision,
        }
        for name, formula in formulas.items():
            found[name] = sum(
                share * formula(order, rows.target[x], rows.weight[x]) for x, order, share in ranked
            )
    if result.flagged is not None:
        matrix = confusion(rows.target, result.flagged[seed], 2, rows.weight)
        hits, flagged, positives = matrix[1, 1], matrix[:, 1].sum(), matrix[1].sum()
        found["flagged"] = flagged / matrix.sum()
        found["precision"] = hits / flagged if flagged else None
        found["recall"] = hits / positives if positives else None
        if rows.values is not None:
            found["value"] = float(np.average(value_terms(rows, result, seed), weights=rows.weight))
    if result.interval is not None:
        low, high = result.interval[seed].T
        inside = (low <= rows.target) & (rows.target <= high)
        found["coverage"] = np.average(inside, weights=rows.weight)
    if result.quantiles is not None:
        terms = pinball_terms(rows.task.quantiles, result.quantiles[seed], rows.target)
        found["pinball"] = np.average(terms.mean(axis=1), weights=rows.weight)
    return found


def figures(rows: ScoredRows, result: OutOfFold, precision: float) -> Figures:
    """Every metric that applies, averaged over the seeds that define it."""
    seeds = [_seed_figures(rows, result, i, precision) for i in range(len(result.predictions))]
    defined = {name: [x for seed in seeds if (x := seed[name]) is not None] for name in seeds[0]}
    return {name: float(np.mean(found)) if found else None for name, found in defined.items()}
