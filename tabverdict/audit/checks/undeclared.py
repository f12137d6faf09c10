"""The table has entities or dates that the split ignores."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.audit.checks.keys import Key, repeated_keys
from tabverdict.audit.findings import Damage, Finding
from tabverdict.audit.quick_model import quick_score
from tabverdict.audit.sample import AuditSample, SampledColumn
from tabverdict.split.columns import entity_codes
from tabverdict.split.rule import Rule

MOST_REPORTED = 2
# The share of the target's variance that a key's other rows must explain. Under a time split
# it is usual, and often intended, that the same customers come back.
NAMED_KEY_EXPLAINS, UNNAMED_KEY_EXPLAINS, EXPLAINS_UNDER_TIME = 0.02, 0.1, 0.3
MANY_ENTITIES = 50
LEAST_OVERLAP = 0.05
NOTICEABLE_DAMAGE = 0.01
FEWEST_DATES = 5
METRIC_NAMES = {"roc_auc": "ROC-AUC", "r2": "R2"}


class LikelyEntity(NamedTuple):
    key: Key
    explained: float
    """The share of the target's variance that the key explains."""
    overlap: float
    """The share of validation rows whose value is in the training rows too."""


def split_ignores_structure(sample: AuditSample, leaks: set[str]) -> Iterator[Finding]:
    """`leaks` are left out of the quick model, since they would score well under any split."""
    rule = sample.plan.rule.take(sample.rows)
    inputs = [column for column in sample.features if column.name not in leaks]
    metric = "r2" if sample.is_regression else "roc_auc"

    @cache
    def present_score() -> float | None:
        return quick_score(sample, inputs, rule)

    def damage_under(proper_rule: Rule, how: str) -> tuple[Damage | None, str]:
        present, proper = present_score(), quick_score(sample, inputs, proper_rule)
        if present is None or proper is None:
            return None, ""
        present_split = f"the {sample.split.rule.replace('_', ' and ')} split"
        return Damage(metric=metric, random=round(present, 3), proper=round(proper, 3)), (
            f" A quick model's {METRIC_NAMES[metric]} is {present:.3f} under {present_split} "
            f"and {proper:.3f} {how}."
        )

    for key, explained, overlap in _entities(sample, leaks)[:MOST_REPORTED]:
        name = key.column.name
        entities = entity_codes(key.column.values)
        damage, scores = damage_under(replace(rule, entities=entities), "on unseen ones")
        harmless = damage is not None and damage.random - damage.proper < NOTICEABLE_DAMAGE
        yield Finding(
            code="undeclared_entity",
            severity="info" if harmless and not key.named else "warn",
            columns=[name],
            message=(
                f"{overlap:.0%} of validation rows share their {name!r} with a training row, and "
                f"it explains {explained:.0%} of the target's variation.{scores}"
            ),
            remedy=(
                f"If the model must work for values of {name!r} that it has never seen, name that "
                "column as `entity` in data/schema.yaml and leave split.rule at auto. If it will "
                "predict later rows of the same ones, list it under `series`, beside `time`: "
                f"`tabverdict init --series {shlex.quote(name)}` also proposes history features."
            ),
            damage=damage,
        )

    for column in _dates(sample, leaks)[:MOST_REPORTED]:
        damage, scores = damage_under(
            replace(rule, times=_earliest_if_missing(column)), "on later rows"
        )
        yield Finding(
            code="undeclared_time",
            severity="warn",
            columns=[column.name],
            message=(
                f"{column.name!r} holds times, but the split ignores it, so models learn from "
                f"rows later than those they are scored on.{scores}"
            ),
            remedy=(
                f"If {column.name!r} is when the prediction is made, name it as `time` in "
                "data/schema.yaml and leave split.rule at auto. To learn from earlier rows too, "
                "`tabverdict init --time` with `--series` or `--horizon` proposes history features."
            ),
            damage=damage,
        )


def _entities(sample: AuditSample, leaks: set[str]) -> list[LikelyEntity]:
    found = []
    for key in repeated_keys(sample):
        column = key.column
        if column.name in (sample.split.entity, sample.split.time):
            continue
        if column.name in leaks and not key.named and len(column.level_sizes) < MANY_ENTITIES:
            continue
        explained = sample.explained(column.levels)
        least = NAMED_KEY_EXPLAINS if key.named else UNNAMED_KEY_EXPLAINS
        if explained < (EXPLAINS_UNDER_TIME if sample.split.time else least):
            continue
        if key.named or _looks_like_entity(sample, key, explained):
            overlap = _overlap_share(sample, column)
            if overlap >= LEAST_OVERLAP:
                found.append(LikelyEntity(key, explained, overlap))
    series = sample.schema.series
    found.sort(key=lambda x: (x.key.column.name not in series, not x.key.named, -x.explained))
    # An entity's age or home town repeats just as the entity does, and needs no finding of its own.
    return [
        each
        for place, each in enumerate(found)
        if each.key.column.name not in series  # A series is meant to recur.
        if not any(earlier.key.determines(each.key.column) for earlier in found[:place])
    ]


def _looks_like_entity(sample: AuditSample, key: Key, explained: float) -> bool:
    column = key.column
    if column.is_numeric:
        # A quantity says as much in coarse bins as value by value; a code does not.
        edges = np.nanquantile(column.numbers, np.linspace(0.1, 0.9, 9))
        coarse = sample.explained(np.searchsorted(edges, column.numbers))
        if explained < 2 * coarse:
            return False
    return len(column.level_sizes) >= MANY_ENTITIES or any(
        key.determines(other) for other in sample.features if other is not column
    )


def _overlap_share(sample: AuditSample, column: SampledColumn) -> float:
    codes = entity_codes(sample.development(column.name))
    fold = sample.plan.folds[-1]
    return float(np.isin(codes[fold.validation], codes[fold.train]).mean())


def _dates(sample: AuditSample, leaks: set[str]) -> list[SampledColumn]:
    if sample.split.time is not None:
        return []
    dates = [
        column
        for column in sample.columns.values()
        if column.spec.type == "time" or column.name == sample.schema.time
        if column.spec.available is not False and column.name not in leaks
        if len(column.level_sizes) >= FEWEST_DATES and column.missing.mean() < 0.5
    ]
    # Events fall within a few years, where dates of birth spread over decades.
    return sorted(dates, key=lambda s: (s.name != sample.schema.time, np.nanstd(s.numbers)))


def _earliest_if_missing(column: SampledColumn) -> Floats:
    return np.nan_to_num(column.numbers, nan=float(np.nanmin(column.numbers)))
