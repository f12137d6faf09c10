"""The development rows' history features, each from an origin that serving could have had."""

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats
from tabverdict.errors import InputError
from tabverdict.split.plan import Plan
from tabverdict.table.history import Columns, HistorySpec, Past, rolling_cutoffs, with_features
from tabverdict.table.schema import HistoryFeature, Schema


def source_columns(schema: Schema) -> list[str]:
    """Those that `add_history` and preprocessing read."""
    names = [*schema.features, schema.target.column, schema.column_with("weight"), schema.time]
    if schema.history:
        names += HistorySpec.of(schema, gap=0).columns
    return list(dict.fromkeys(filter(None, names)))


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


def validation_features(
    development: Columns, schema: Schema, plan: Plan, features: dict[str, HistoryFeature]
) -> dict[str, Floats]:
    """Any history features for `plan.validation_rows`, from the origins that the models had."""
    assert plan.times is not None
    spec, rows = HistorySpec.of(schema, plan.rule.gap, features), plan.validation_rows
    latest = validation_cutoffs(plan, spec.horizon, plan.times)[rows] if spec.horizon else None
    keys = {name: development[name].take(rows) for name in spec.row_columns}
    return Past(spec, development).features(keys, latest)


def validation_leads(schema: Schema, plan: Plan) -> Floats | None:
    """How far ahead each of `plan.validation_rows` is predicted, where there is a horizon."""
    if schema.horizon is None or schema.time is None or plan.times is None:
        return None
    lead = {"lead": HistoryFeature(stat="lead", by=[])}
    return validation_features({schema.time: plan.times}, schema, plan, lead)["lead"]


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
