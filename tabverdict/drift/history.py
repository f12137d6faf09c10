"""What drift and its reference must know about history features."""

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Bools, Floats
from tabverdict.runtime.card import Card
from tabverdict.table.durations import length
from tabverdict.table.history import HistorySpec


def moves_with_time(spec: HistorySpec | None, duration: float) -> set[str]:
    """The features whose values follow the lead or the history's length, and not the population.

    `duration` is the time that training covered, over which a long window was still filling.
    """
    if spec is None:
        return set()
    moving = set()
    for name, feature in spec.features.items():
        if feature.stat in ("mean", "sum", "count"):
            reach = length(feature.window or np.inf) + length(feature.season or 0)
            # A series' mean is of its usual size before its window has filled.
            is_steady = feature.stat == "mean" and feature.window and feature.by
            if reach > duration / 2 and not is_steady:
                moving.add(name)
        elif feature.stat == "lead" or (feature.stat == "elapsed" and spec.horizon is not None):
            moving.add(name)
    return moving


def follows_level(card: Card) -> set[str]:
    """The target's own past, where the model predicts relative to it and so follows its growth."""
    features = card.history.features if card.history else {}
    if not any(feature.level for feature in features.values()):
        return set()
    return {name for name, feature in features.items() if feature.of == card.target.column}


def after_warm_up(spec: HistorySpec, times: Floats, missing: Bools) -> Floats:
    """`times`, with NaN at the table's start, where no row had enough of a past for a feature.

    That period would make it look usual for the feature to be missing in every row.
    """
    first = np.nanmin(times[~missing], initial=np.inf)
    return np.where(times >= first + (spec.horizon or 0), times, np.nan)


def pooled_history(rows: pa.Table, spec: HistorySpec | None, min_count: int) -> pa.Table:
    """The rows, with history values that a card may store.

    One row's value is carried to many later rows, so their number does not make it common.
    """
    for name, feature in spec.features.items() if spec else ():
        if feature.of:
            source = rows[feature.of].to_numpy() if feature.of in rows.column_names else np.empty(0)
            pooled = _pooled(rows[name].to_numpy(), source, min_count)
            rows = rows.set_column(rows.column_names.index(name), name, pa.array(pooled))
    return rows


def _pooled(values: Floats, source: Floats, min_count: int) -> Floats:
    """Each becomes a mean of `min_count` distinct values, unless it is common in `source`."""
    levels, counts = np.unique(source, return_counts=True)
    rare = ~np.isnan(values) & (values != 0) & ~np.isin(values, levels[counts >= min_count])
    distinct = np.unique(values[~np.isnan(values)])
    blocks = np.minimum(np.arange(len(distinct)), max(len(distinct) - min_count, 0)) // min_count
    means = np.bincount(blocks, distinct) / np.bincount(blocks)
    pooled = values.copy()
    pooled[rare] = means[blocks[np.searchsorted(distinct, values[rare])]]
    return pooled
