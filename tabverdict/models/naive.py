"""The naive forecasts, which repeat a series' own past. A model has to beat them."""

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats
from tabverdict.features.history import validation_features
from tabverdict.split.plan import Plan
from tabverdict.table.durations import length
from tabverdict.table.history import HistorySpec
from tabverdict.table.schema import HistoryFeature, Schema

SEASONS = ("1d", "1w", "52w")
"""A year of whole weeks keeps the day of the week."""
PRIOR_ROWS = 10
"""A series' rate starts from that of all series, counted as this many rows."""


def has_naive(schema: Schema, plan: Plan) -> bool:
    if plan.times is None or schema.task.width > 1:
        return False
    return bool(schema.series) or (schema.horizon is not None and not schema.task.classes)


def naive_columns(schema: Schema) -> list[str]:
    return list(HistorySpec.of(schema, 0, {"last": HistoryFeature(stat="last")}).columns)


def naive_scores(development: pa.Table, schema: Schema, plan: Plan) -> Floats:
    """[rules, validation rows, 1]: a series' past rate, or its last value and each last season.

    A row without that season takes the last value, and one without a past the mean of all series.
    """
    features = {"overall": HistoryFeature(stat="mean", by=[])}
    if schema.task.classes:
        features |= {"sum": HistoryFeature(stat="sum"), "count": HistoryFeature(stat="count")}
    else:
        features |= {"last": HistoryFeature(stat="last"), **_seasons(schema, plan)}
    past = validation_features(development, schema, plan, features)
    overall = np.nan_to_num(past.pop("overall"))
    if schema.task.classes:
        rate = (past["sum"] + PRIOR_ROWS * overall) / (past["count"] + PRIOR_ROWS)
        return schema.task.scores(rate)[None, :, None]
    last = np.where(np.isnan(past["last"]), overall, past["last"])
    return np.array([np.where(np.isnan(x), last, x) for x in past.values()])[..., None]


def _seasons(schema: Schema, plan: Plan) -> dict[str, HistoryFeature]:
    assert plan.times is not None and schema.time is not None
    if schema.columns[schema.time].type != "time":
        return {}
    step = float(np.median(np.diff(np.unique(plan.times))))
    return {
        season: HistoryFeature(stat="mean", season=season, window=step)
        for season in SEASONS
        if 2 * step <= length(season) < np.ptp(plan.times)
    }
