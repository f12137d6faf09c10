"""The development rows' history features, each from an origin that serving could have had."""

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats
from tabverdict.errors import InputError
from tabverdict.split.plan import Plan
from tabverdict.table.history import HistorySpec, Past, rolling_cutoffs, with_features
from tabverdict.table.schema import Schema


def add_history(
    development: pa.Table, schema: Schema, plan: Plan, seed: int
) -> tuple[pa.Table, pa.Table]:
    """The rows as they are trained on, and as they are validated."""
    if not schema.history:
        return development, development
    if plan.times is None:
        raise InputError(
            "History features need a split by time, or later rows would carry the labels of "
            "validation rows. Set split.rule to auto, or remove `history` from data/schema.yaml."
        )
    past = Past(spec := HistorySpec.of(schema, plan.rule.gap), development)
    if spec.horizon is None:
        return (both := with_features(development, past.features(development))), both
    # One model serves every lead, so training rows draw theirs evenly up to the horizon.
    drawn = plan.times - np.random.default_rng(seed).uniform(0, spec.horizon, plan.rows)
    validated = validation_cutoffs(plan, spec.horizon, drawn)
    training, validation = (past.features(development, x) for x in (drawn, validated))
    return with_features(development, training), with_features(development, validation)


def validation_cutoffs(plan: Plan, horizon: float, elsewhere: Floats) -> Floats:
    """Each validation row's latest known time, and `elsewhere` for the other rows.

    It is never before the end of its fold's training rows, which its model has seen.
    """
    assert plan.times is not None
    cutoffs = elsewhere.copy()
    for fold in plan.folds:
        times = plan.times[fold.validation]
        last_known = plan.times[plan.times < times.min()].max()
        cutoffs[fold.validation] = rolling_cutoffs(times, last_known, horizon)
    return cutoffs
