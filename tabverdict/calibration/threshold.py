"""What a binary decision is worth, and the threshold that makes the most of it."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Bools, Floats, Ints
from tabverdict.calibration.settings import DecisionSettings
from tabverdict.errors import InputError, suggest
from tabverdict.metrics import Ranking, ratio
from tabverdict.table.schema import Schema
from tabverdict.task import Binary

OVERRUN, STANDARD_ERRORS = 0.1, 2.5
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
# The constant needs spaces around its sign, since `limit-2` is a likely name for a column.
FORMULA = re.compile(
    rf"(?P<sign>[-+]?)\s*(?:(?P<before>{NUMBER})\s*\*\s*)?(?P<column>.*?)"
    rf"(?:\s*\*\s*(?P<after>-?{NUMBER}))?(?:\s+(?P<constant>[-+]\s+{NUMBER}))?",
    re.DOTALL,
)


@dataclass(frozen=True)
class Worth:
    """One outcome's value: factor * column + constant."""

    constant: float = 0
    column: str | None = None
    factor: float = 0


def _parse(setting: float | str | None) -> Worth:
    if not isinstance(setting, str):
        return Worth(setting or 0)
    if re.fullmatch(rf"[-+]?{NUMBER}", setting.strip()):
        return Worth(float(setting))
    parts = FORMULA.fullmatch(setting.strip())
    assert parts, "any text matches, if only as a column's name"
    return Worth(
        constant=float("".join((parts["constant"] or "0").split())),
        column=parts["column"],
        factor=float(parts["sign"] + (parts["before"] or "1")) * float(parts["after"] or 1),
    )


def _worths(settings: DecisionSettings) -> dict[str, Worth]:
    return {outcome: _parse(setting) for outcome, setting in settings.value}


def needed_columns(schema: Schema, settings: DecisionSettings) -> list[str]:
    """The target, any weight, and the columns that `outcome_values` reads."""
    amounts = sorted({x.column for x in _worths(settings).values() if x.column is not None})
    names = [schema.target.column, schema.column_with("weight"), *amounts]
    return list(dict.fromkeys(name for name in names if name is not None))


def check_decision(settings: DecisionSettings, schema: Schema) -> None:
    """Refuse settings that do not fit the table, before any of its rows are read."""
    if schema.task.kind != "binary":
        if settings.has_values or settings.threshold is not None or settings.capacity is not None:
            raise InputError(
                f"params.yaml: `decision` applies to binary targets, and {schema.target.column!r} "
                f"is a {schema.task.kind} target. Set its keys back to null."
            )
        return
    numbers = [name for name, x in schema.columns.items() if x.type in ("number", "boolean")]
    for outcome, worth in _worths(settings).items():
        if worth.column is not None and worth.column not in numbers:
            raise InputError(
                f"params.yaml: decision.value.{outcome} names {worth.column!r}, which is not a "
                f"number column in data/schema.yaml.{suggest(worth.column, numbers)} "
                'Give a number, a column, or a formula such as "0.6 * amount - 5".'
            )


def outcome_values(settings: DecisionSettings, schema: Schema, table: pa.Table) -> Floats | None:
    """[rows, 4]: each row's worth as a true positive, false positive, false and true negative.

    None if no outcome has a value. Otherwise an outcome without one is worth nothing.
    """
    check_decision(settings, schema)
    if not settings.has_values:
        return None
    target = table[schema.target.column].to_numpy()
    values = np.empty((len(target), 4))
    for position, (outcome, worth) in enumerate(_worths(settings).items()):
        values[:, position] = worth.constant
        if worth.column is None:
            continue
        amounts = table[worth.column].to_numpy()
        # A loss is often recorded for positive rows alone, and the others never meet it.
        can_occur = target == (outcome in ("true_positive", "false_negative"))
        if blanks := np.count_nonzero(can_occur & ~np.isfinite(amounts)):
            raise InputError(
                f"decision.value.{outcome} needs the column {worth.column!r}, which is missing "
                f"in {blanks:,} of the rows that could have that outcome. Fill them in, or use "
                "a constant."
            )
        values[:, position] += worth.factor * np.where(can_occur, amounts, 0)
    return values


def realised_values(values: Floats, target: Floats, flagged: Bools | bool) -> Floats:
    """[rows]: the worth of the outcome that each row had."""
    true_positive, false_positive, false_negative, true_negative = values.T
    return np.where(
        target == 1,
        np.where(flagged, true_positive, false_negative),
        np.where(flagged, false_positive, true_negative),
    )


def added_value(ranking: Ranking, target: Floats, values: Floats, weight: Floats) -> Floats:
    """[steps]: what flagging down to each threshold adds, in all, to flagging no row."""
    change = realised_values(values, target, True) - realised_values(values, target, False)
    return ranking.down_to(weight * change)


def choose_threshold(
    probability: Floats,
    target: Floats,
    settings: DecisionSettings,
    values: Floats | None,
    weight: Floats | None,
) -> float:
    """The probability at or above which a row is flagged.

    It maximises value, or F1 where no values are given, among the thresholds that stay within
    capacity. A threshold in the settings is kept, unless it would exceed capacity.
    """
    weights = np.ones(len(target)) if weight is None else weight
    ranking = Ranking.of(probability.astype(np.float64))
    scores = ranking.thresholds
    # Candidate k flags the first k steps. It lies midway between two scores, so that rounding
    # in the model file cannot move a row across it.
    above_all = max((scores[0] + 1) / 2, np.nextafter(scores[0], np.inf))
    candidates = np.concatenate([[above_all], (scores[:-1] + scores[1:]) / 2, [0]])
    flagged = np.append(0, ranking.down_to(weights))
    capacity = (settings.capacity or 1) * flagged[-1] * (1 + 1e-12)
    affordable = int(np.searchsorted(flagged, capacity, side="right"))

    if settings.threshold is not None:
        fits = np.count_nonzero(scores >= settings.threshold) < affordable
        return settings.threshold if fits else float(candidates[affordable - 1])
    if values is None:
        hits = np.append(0, ranking.down_to(weights * target))
        merit = ratio(2 * hits, flagged + hits[-1])
    else:
        merit = np.append(0, added_value(ranking, target, values, weights))
    return float(candidates[np.argmax(merit[:affordable])])


def safe_capacity(
    capacity: float, probability: Floats, weight: Floats, units: Ints | None
) -> float:
    """The share to flag on these rows, so that fresh rows seldom pass the capacity by a tenth.

    `units` gives each row's entity. With many rows the result is the capacity itself.
    """
    excess = weight * ((probability > np.quantile(probability, 1 - capacity)) - capacity)
    error = np.linalg.norm(excess if units is None else np.bincount(units, excess))
    margin = STANDARD_ERRORS * error / (weight.sum() or 1)
    return float(np.clip(capacity * (1 + OVERRUN) - margin, capacity / 2, capacity))


def refit_threshold(threshold: float, folds: Floats, refit: Floats, capped: bool) -> float:
    """The threshold at which the refit flags the share that the fold models did at `threshold`.

    With more rows to learn from, the refit's probabilities spread further. Equipercentile
    equating measures by how much, on rows that are new to it and to the folds' models.
    """
    folds, refit = -np.sort(-folds), -np.sort(-refit)
    flagged = np.count_nonzero(folds >= threshold)
    if not 0 < flagged < len(folds):
        return threshold
    reach = min(flagged, len(folds) - flagged) // 2 + 1
    near, logit = slice(flagged - reach, flagged + reach), Binary().scores
    shift = np.mean(logit(refit[near]) - logit(folds[near]))
    moved = Binary().predictions(logit(np.array(threshold)) + shift)
    # Rows with equal scores cross a threshold together, which no average shift shows.
    if capped and (most := int(flagged * (1 + OVERRUN / 2))) < len(refit):
        return max(float(moved), float(refit[most]) * (1 + 1e-5))
    return float(moved)
