"""Add to a model's card what explanations, self-checks and drift reports need."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Array, Floats, sample
from tabverdict.drift.distributions import at_or_below, fold_level, folded, histogram, typical_size
from tabverdict.drift.history import after_warm_up, moves_with_time, pooled_history
from tabverdict.drift.importance import permutation_importance
from tabverdict.drift.performance import measure_performance, moments, performance_terms
from tabverdict.drift.periods import period_ranges, time_span
from tabverdict.drift.synthetic import synthetic_rows
from tabverdict.drift.trends import find_trends, plausible_times
from tabverdict.runtime.card import Card, ColumnReference, Range, Reference, ScoreReference
from tabverdict.runtime.feeds import (
    CATEGORIES,
    blank_rows,
    column_values,
    input_layout,
    missing_cells,
)
from tabverdict.runtime.integrity import record_probes, store_rows
from tabverdict.runtime.model import Model
from tabverdict.runtime.session import Scorer, open_session
from tabverdict.table.raw import level_counts
from tabverdict.table.schema import ColumnSpec

SEED = 0
MOST_LEVELS = 50
LEVELS_TRIED_FOR_EACH_COUNT = 4
LATEST_SHARE = 0.1
MOST_ROWS_SCORED = 20_000


@dataclass(frozen=True)
class ScoredRows:
    predictions: Floats
    target: Floats
    times: Floats | None = None


def complete_card(
    card: Card,
    graph: bytes,
    rows: pa.Table,
    out_of_fold: ScoredRows,
    threads: int,
    entity: str | None = None,
    time: str | None = None,
) -> Card:
    """`rows` is a typed sample of all development rows, in their order, with target and `time`.

    New values are expected in the columns `entity` and `time`. The latter tells periods apart.
    """
    generator = np.random.default_rng(SEED)
    scorer = Scorer(open_session(graph, 1), card.columns, threads)
    storable = pooled_history(rows, card.history, card.min_count)
    background = synthetic_rows(storable, card.columns, card.min_count, generator)
    blank = blank_rows(card.columns, 1)
    probes = {feed: np.concatenate([cells, blank[feed]]) for feed, cells in background.items()}

    task = card.target.as_task()
    # Under a time split the early periods have no out-of-fold scores, so the model gives its own.
    some = rows.take(sample(len(rows), MOST_ROWS_SCORED, SEED))
    predictions, _ = Model(card, scorer).score_and_count_unknown(some)
    recombined = ScoredRows(predictions, some[card.target.column].to_numpy(), _times(some, time))

    def ranges(terms: Callable[[ScoredRows], Array]) -> list[Range]:
        fitted = terms(recombined)
        overall = fitted.mean(axis=0).tolist()
        return [
            Range(period=None, low=overall, high=overall),
            *period_ranges(fitted, recombined.times),
            *period_ranges(terms(out_of_fold), out_of_fold.times),
        ]

    def score_reference(output: int) -> ScoreReference:
        predicted = out_of_fold.predictions[:, output]
        bins = histogram(predicted)
        return ScoreReference(
            histogram=bins,
            moments=moments(predicted),
            target_deviation=float(task.indicators(out_of_fold.target)[:, output].std()),
            share_ranges=ranges(lambda x: at_or_below(x.predictions[:, output], bins.edges)),
            mean_ranges=ranges(lambda x: x.predictions[:, [output]]),
        )

    scores = list(map(score_reference, range(task.width)))
    reference = Reference(
        rows=len(rows),
        columns=_column_references(card, scorer, rows, storable, entity, time),
        scores=scores,
        performance=measure_performance(task, out_of_fold.predictions, out_of_fold.target, scores),
        performance_ranges=ranges(
            lambda x: performance_terms(task, x.predictions, x.target, scores)
        ),
        time=time,
        duration=time_span(rows[time].to_numpy()) if time else 0,
    )
    return card.model_copy(
        update={
            "reliance": permutation_importance(card, scorer, rows, generator),
            "background": store_rows(background),
            "probes": record_probes(scorer, probes),
            "reference": reference,
        }
    )


def _times(rows: pa.Table, time: str | None) -> Floats | None:
    return rows[time].to_numpy() if time else None


def _column_references(
    card: Card,
    scorer: Scorer,
    rows: pa.Table,
    storable: pa.Table,
    entity: str | None,
    time: str | None,
) -> dict[str, ColumnReference]:
    columns, min_count = card.columns, card.min_count
    counts = {name: level_counts(rows, name) for name in input_layout(columns).get(CATEGORIES, [])}
    rarest_known = _rarest_known(columns, scorer, counts)
    dates = [name for name, column in columns.items() if column.type == "time" or name == time]
    read = {name: column for name, column in columns.items() if name in card.row_columns}
    trends = find_trends(read, rows, dates, min_count)
    ever_new = {*dates, *trends, *(x for name in dates for x in columns[name].parts or [])}
    times = _times(rows, time)
    ever_new |= moves_with_time(card.history, 0 if times is None else time_span(times))
    references = {}
    for name, column in columns.items():
        cells = rows[name]
        missing = missing_cells(column_values(rows, name, column)).max(axis=1)
        present_times = None if times is None else times[~missing]
        fields: dict[str, Any] = {"trend": trends.get(name)}
        if name not in counts:
            has_values = np.count_nonzero(~missing) >= min_count
            if has_values and name in dates:
                fields["plausible"] = plausible_times(cells.to_numpy(), column, min_count)
            elif has_values and name not in ever_new:
                fields = _magnitude_fields(cells, storable[name], column, present_times, min_count)
        elif name == entity or name in ever_new:
            fields["unknown"] = np.count_nonzero(~missing)
        else:
            counts[name].pop("", None)
            rare = [level for level, count in counts[name].items() if count < rarest_known[name]]
            is_rare = pc.is_in(cells, pa.array(rare, cells.type)).to_numpy()
            present = cells.filter(~missing)
            fields = _level_fields(present, counts[name], column, present_times, min_count) | {
                "unknown": _expected_unknown(rows, name, counts[name], rarest_known[name]),
                "unknown_ranges": period_ranges(is_rare[:, None], times),
            }
        usual_times = times
        if card.history and name in card.history.features and times is not None:
            usual_times = after_warm_up(card.history, times, missing)
        references[name] = ColumnReference(
            missing=int(missing.sum()),
            missing_ranges=period_ranges(missing[:, None], usual_times),
            **fields,
        )
    return references


def _magnitude_fields(
    cells: pa.ChunkedArray,
    storable: pa.ChunkedArray,
    column: ColumnSpec,
    times: Floats | None,
    min_count: int,
) -> dict[str, Any]:
    centre = column.handler.centre(cells)
    values, stored = (column.handler.magnitudes(x, centre) for x in (cells, storable))
    bins = histogram(values, min_count, stored)
    return {
        "histogram": bins,
        "typical": typical_size(stored),
        "centre": centre,
        "value_ranges": period_ranges(at_or_below(values, bins.edges), times),
    }


def _level_fields(
    cells: pa.ChunkedArray,
    counts: dict[str, int],
    column: ColumnSpec,
    times: Floats | None,
    min_count: int,
) -> dict[str, Any]:
    ordered = sorted(folded(counts, column).items(), key=lambda item: -item[1])
    levels = {level: count for level, count in ordered[:MOST_LEVELS] if count >= min_count}
    places = {level: place for place, level in enumerate(levels)}
    by_spelling = np.array([places.get(fold_level(x, column), len(levels)) for x in counts], int)
    codes = by_spelling[pc.index_in(cells, pa.array(list(counts), cells.type)).to_numpy()]
    one_hot = codes[:, None] == np.arange(len(levels) + 1)
    return {"levels": levels, "value_ranges": period_ranges(one_hot, times)}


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
