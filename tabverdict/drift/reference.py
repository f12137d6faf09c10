"""Add to a model's card what explanations, self-checks and drift reports need."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Array, Floats
from tabverdict.drift.distributions import folded, histogram, typical_size
from tabverdict.drift.importance import permutation_importance
from tabverdict.drift.performance import measure_performance, moments
from tabverdict.drift.synthetic import synthetic_rows
from tabverdict.runtime.card import Card, ColumnReference, Reference, ScoreReference
from tabverdict.runtime.feeds import CATEGORIES, blank_rows, column_values, input_layout
from tabverdict.runtime.integrity import record_probes, store_rows
from tabverdict.runtime.session import Scorer, open_session
from tabverdict.table.raw import level_counts
from tabverdict.table.schema import ColumnSpec

SEED = 0
MOST_LEVELS = 50
LEVELS_TRIED_FOR_EACH_COUNT = 4
LATEST_SHARE = 0.1


def complete_card(
    card: Card,
    graph: bytes,
    rows: pa.Table,
    predictions: Floats,
    target: Floats,
    threads: int,
    entity: str | None = None,
    time: str | None = None,
) -> Card:
    """`rows` is a typed sample of the development rows, in their order.

    `predictions` and `target` are calibrated out-of-fold ones for those rows. `entity` and `time`
    name the columns that the split follows, in which new values are therefore expected.
    """
    generator = np.random.default_rng(SEED)
    scorer = Scorer(open_session(graph, 1), card.columns, threads)
    background = synthetic_rows(rows, card.columns, card.min_count, generator)
    blank = blank_rows(card.columns, 1)
    probes = {feed: np.concatenate([cells, blank[feed]]) for feed, cells in background.items()}

    task = card.target.as_task()
    scores = [
        ScoreReference(
            histogram=histogram(predicted),
            moments=moments(predicted),
            target_deviation=float(truth.std()),
        )
        for predicted, truth in zip(predictions.T, task.indicators(target).T, strict=True)
    ]
    reference = Reference(
        rows=len(rows),
        columns=_column_references(card.columns, scorer, rows, entity, time, card.min_count),
        scores=scores,
        performance=measure_performance(task, predictions, target, scores),
    )
    return card.model_copy(
        update={
            "reliance": permutation_importance(card, scorer, rows, generator),
            "background": store_rows(background),
            "probes": record_probes(scorer, probes),
            "reference": reference,
        }
    )


def _column_references(
    columns: Mapping[str, ColumnSpec],
    scorer: Scorer,
    rows: pa.Table,
    entity: str | None,
    time: str | None,
    min_count: int,
) -> dict[str, ColumnReference]:
    counts = {name: level_counts(rows, name) for name in input_layout(columns).get(CATEGORIES, [])}
    rarest_known = _rarest_known(columns, scorer, counts)
    time_proxies = find_time_proxies(columns, rows, time)
    references = {}
    for name, column in columns.items():
        if name not in counts:
            references[name] = _magnitude_reference(
                rows, name, column, name in time_proxies, min_count
            )
            continue
        missing = counts[name].pop("", 0)
        if name == entity or name in time_proxies:
            references[name] = ColumnReference(missing=missing, unknown=len(rows) - missing)
            continue
        levels = sorted(folded(counts[name], column).items(), key=lambda item: -item[1])
        references[name] = ColumnReference(
            missing=missing,
            levels={level: count for level, count in levels[:MOST_LEVELS] if count >= min_count},
            unknown=_expected_unknown(rows, name, counts[name], rarest_known[name]),
        )
    return references


def _magnitude_reference(
    rows: pa.Table, name: str, column: ColumnSpec, is_time_proxy: bool, min_count: int
) -> ColumnReference:
    centre = column.handler.centre(rows[name])
    values = column.handler.magnitudes(rows[name], centre)
    if len(values) < min_count:
        return ColumnReference(missing=len(rows) - len(values))
    return ColumnReference(
        missing=len(rows) - len(values),
        histogram=None if is_time_proxy else histogram(values, min_count),
        typical=typical_size(values),
        centre=centre,
    )


def _rarest_known(
    columns: Mapping[str, ColumnSpec], scorer: Scorer, counts: Mapping[str, Mapping[str, int]]
) -> dict[str, int]:
    """For each category, the count from which the model knows levels, found by asking it."""
    tried: dict[str, list[str]] = {}
    for name, levels in counts.items():
        by_count: dict[int, list[str]] = {}
        for level, count in levels.items():
            if level:
                by_count.setdefault(count, []).append(level)
        tried[name] = [x for same in by_count.values() for x in same[:LEVELS_TRIED_FOR_EACH_COUNT]]
    if not any(tried.values()):
        return dict.fromkeys(counts, 1)
    feeds = blank_rows(columns, max(map(len, tried.values())))
    for position, asked in enumerate(tried.values()):
        feeds[CATEGORIES][: len(asked), position] = asked
    (unknown,) = scorer.run(feeds, ["unknown"])
    return {
        name: 1
        + max((counts[name][x] for x, new in zip(asked, flags, strict=False) if new), default=0)
        for (name, asked), flags in zip(tried.items(), unknown.T, strict=True)
    }


def _expected_unknown(rows: pa.Table, name: str, counts: Mapping[str, int], rarest: int) -> int:
    """The model was fitted on these rows, so its own unknown rate here would be too low.

    A row left out would be unknown if its level then fell short of the count that is needed.
    Where ids come and go over time, the rate among the latest rows is the better guide.
    """
    left_out = sum(count for count in counts.values() if count <= rarest)
    start = int(len(rows) * (1 - LATEST_SHARE))
    latest = level_counts(rows.slice(start), name)
    latest.pop("", None)
    arrivals = sum(count for level, count in latest.items() if counts[level] - count < rarest)
    return max(left_out, round(arrivals * len(rows) / (len(rows) - start)))


def find_time_proxies(
    columns: Mapping[str, ColumnSpec], rows: pa.Table, time: str | None
) -> set[str]:
    """Times, their parts, and numbers that never fall as a time rises, like a year or a counter."""

    def values(name: str) -> Array:
        return column_values(rows, name, columns[name])[:, 0]

    times = [name for name, column in columns.items() if column.type == "time" or name == time]
    time_proxies = {*times, *(part for name in times for part in columns[name].parts or [])}
    numbers = [name for name, column in columns.items() if column.type == "number"]
    for stamps in map(values, times):
        # Rows of one moment may come in any order, and a missing time sorts last.
        order = np.argsort(stamps)[: np.count_nonzero(~np.isnan(stamps))]
        starts = np.flatnonzero(np.diff(stamps[order], prepend=-np.inf))
        for name in numbers if len(starts) > 1 else []:
            ordered = values(name)[order]
            lowest, highest = (end.reduceat(ordered, starts) for end in (np.minimum, np.maximum))
            if highest[-1] > highest[0] and (lowest[1:] >= highest[:-1]).all():
                time_proxies.add(name)
    return time_proxies
