"""The table has entities or dates that the split ignores."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.audit.checks.keys import Key, repeated_keys
from tabverdict.audit.findings import Damage, Finding
from tabverdict.audit.probe import probe_metric, probe_score
from tabverdict.audit.sample import Study, Subject
from tabverdict.split.columns import entity_codes
from tabverdict.split.rule import Rule

MOST_REPORTED = 2
# The share of the target's variance that a key's other rows must explain. Under a time split
# it is usual, and often intended, that the same customers come back.
NAMED_KEY_CARRIES, UNNAMED_KEY_CARRIES, CARRIES_UNDER_TIME = 0.02, 0.1, 0.3
MANY_ENTITIES = 50
CROSSING_SHARE = 0.05
NOTICEABLE_DAMAGE = 0.01
FEWEST_DATES = 5
METRIC_NAMES = {"roc_auc": "ROC-AUC", "r2": "R2"}


class Candidate(NamedTuple):
    key: Key
    carried: float
    """The share of the target's variance that the key explains."""
    crossing: float
    """The share of held-out rows whose value is in the training rows too."""


def split_ignores_structure(study: Study, leaks: set[str]) -> Iterator[Finding]:
    """`leaks` are left out of the quick model, since they would score well under any split."""
    rule = study.plan.rule.take(study.rows)
    columns = [subject for subject in study.features if subject.name not in leaks]
    metric = probe_metric(study)

    @cache
    def present_score() -> float | None:
        return probe_score(study, columns, rule)

    def damage_under(proper_rule: Rule, how: str) -> tuple[Damage | None, str]:
        present, proper = present_score(), probe_score(study, columns, proper_rule)
        if present is None or proper is None:
            return None, ""
        present_split = f"the {study.split.rule.replace('_', ' and ')} split"
        return Damage(metric=metric, random=round(present, 3), proper=round(proper, 3)), (
            f" A quick model's {METRIC_NAMES[metric]} is {present:.3f} under {present_split} "
            f"and {proper:.3f} {how}."
        )

    for key, carried, crossing in _entities(study, leaks)[:MOST_REPORTED]:
        name = key.subject.name
        entities = entity_codes(key.subject.values)
        damage, scores = damage_under(replace(rule, entities=entities), "on unseen ones")
        harmless = damage is not None and damage.random - damage.proper < NOTICEABLE_DAMAGE
        yield Finding(
            code="undeclared_entity",
            severity="info" if harmless and not key.named else "warn",
            columns=[name],
            message=(
                f"{crossing:.0%} of held-out rows share their {name!r} with a training row, and "
                f"it explains {carried:.0%} of the target's variation.{scores}"
            ),
            remedy=(
                f"If the model must work for values of {name!r} that it has never seen, name that "
                "column as `entity` in data/schema.yaml and leave split.rule at auto."
            ),
            damage=damage,
        )

    for subject in _dates(study, leaks)[:MOST_REPORTED]:
        damage, scores = damage_under(
            replace(rule, times=_earliest_if_missing(subject)), "on later rows"
        )
        yield Finding(
            code="undeclared_time",
            severity="warn",
            columns=[subject.name],
            message=(
                f"{subject.name!r} holds times, but the split ignores it, so models learn from "
                f"rows later than those they are scored on.{scores}"
            ),
            remedy=(
                f"If {subject.name!r} is when the prediction is made, name it as `time` in "
                "data/schema.yaml and leave split.rule at auto."
            ),
            damage=damage,
        )


def _entities(study: Study, leaks: set[str]) -> list[Candidate]:
    found = []
    for key in repeated_keys(study):
        subject = key.subject
        if subject.name in (study.split.entity, study.split.time):
            continue
        if subject.name in leaks and not key.named and len(subject.level_sizes) < MANY_ENTITIES:
            continue
        carried = study.explained(subject.levels)
        least = NAMED_KEY_CARRIES if key.named else UNNAMED_KEY_CARRIES
        if carried < (CARRIES_UNDER_TIME if study.split.time else least):
            continue
        if key.named or _looks_like_entity(study, key, carried):
            crossing = _crossing_share(study, subject)
            found += [Candidate(key, carried, crossing)] if crossing >= CROSSING_SHARE else []
    found.sort(key=lambda each: (not each.key.named, -each.carried))
    # An entity's age or home town repeats just as the entity does, and is no news.
    return [
        each
        for place, each in enumerate(found)
        if not any(earlier.key.fixes(each.key.subject) for earlier in found[:place])
    ]


def _looks_like_entity(study: Study, key: Key, carried: float) -> bool:
    subject = key.subject
    if subject.is_numeric:
        # A quantity says as much in coarse bins as value by value; a code does not.
        edges = np.nanquantile(subject.numbers, np.linspace(0.1, 0.9, 9))
        coarse = study.explained(np.searchsorted(edges, subject.numbers))
        if carried < 2 * coarse:
            return False
    return len(subject.level_sizes) >= MANY_ENTITIES or any(
        key.fixes(other) for other in study.features if other is not subject
    )


def _crossing_share(study: Study, subject: Subject) -> float:
    codes = entity_codes(study.development(subject.name))
    fold = study.plan.folds[-1]
    return float(np.isin(codes[fold.validation], codes[fold.train]).mean())


def _dates(study: Study, leaks: set[str]) -> list[Subject]:
    if study.split.time is not None:
        return []
    dates = [
        subject
        for subject in study.subjects.values()
        if subject.column.type == "time" or subject.name == study.schema.time
        if subject.column.available is not False and subject.name not in leaks
        if len(subject.level_sizes) >= FEWEST_DATES and subject.missing.mean() < 0.5
    ]
    # Events crowd into a few years, where dates of birth spread over decades.
    return sorted(dates, key=lambda s: (s.name != study.schema.time, np.nanstd(s.numbers)))


def _earliest_if_missing(subject: Subject) -> Floats:
    return np.nan_to_num(subject.numbers, nan=float(np.nanmin(subject.numbers)))
