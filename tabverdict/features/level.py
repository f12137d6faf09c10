"""The level of a regression target that moves through time, relative to which models learn it.

Trees cannot extrapolate, and networks do so wildly. So the level is carried forward by a history
feature or by a trend, and the models learn only the target's ratio to it, or its difference.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats
from tabverdict.features.layout import Form
from tabverdict.features.training_rows import TrainingRows
from tabverdict.graph import Graph, ints
from tabverdict.runtime.session import open_session
from tabverdict.table.durations import YEAR

FLOOR_SHARES = 0.02 / 4.0 ** np.arange(12)
"""Of the median target: the candidates for the least level."""
BLOCKS_A_CYCLE, CYCLES_READ = 12, 4
FEWEST_CHANGES, AGREEMENT = 4, 0.8
"""A trend needs this many changes, and nine in ten of them in one direction."""
MOST_WITHOUT_A_PAST = 0.5


@dataclass(frozen=True)
class Level(ABC):
    form: Form
    sources: list[str]
    """The columns that it is computed from."""

    @abstractmethod
    def add_to(self, graph: Graph, sources: str) -> str:
        """[rows, len(sources)] -> [rows, 1]"""

    def of(self, table: pa.Table) -> Floats:
        graph, width = Graph(), len(self.sources)
        graph.output(
            "level", self.add_to(graph, graph.input("x", np.float64, width)), np.float64, 1
        )
        inputs = np.column_stack([table[name].to_numpy() for name in self.sources])
        return open_session(graph.build().SerializeToString(), 1).run(None, {"x": inputs})[0][:, 0]


@dataclass(frozen=True)
class RecentLevel(Level):
    """The first of some history features that is not missing."""

    fallback: float
    floor: float

    def add_to(self, graph: Graph, sources: str) -> str:
        level = graph.constant(np.float64(self.fallback))
        for position in reversed(range(len(self.sources))):
            value = graph.op("Gather", sources, ints(position), axis=1)
            level = graph.op("Where", graph.op("IsNaN", value), level, value)
        return graph.op("Max", level, np.float64(self.floor))


@dataclass(frozen=True)
class Trend(Level):
    """A straight line through the training period, damped after it (Gardner and McKenzie, 1985)."""

    start: float
    end: float
    slope: float
    """Of the target, or of its logarithm for a ratio."""
    reach: float
    """However late a row is, the trend goes on for this long after the end in all."""

    def add_to(self, graph: Graph, sources: str) -> str:
        since = graph.op("Sub", sources, np.float64(self.end))
        since = graph.op("Where", graph.op("IsNaN", since), np.float64(0), since)
        within = graph.op(
            "Max", graph.op("Min", since, np.float64(0)), np.float64(self.start - self.end)
        )
        after = graph.op("Div", graph.op("Max", since, np.float64(0)), np.float64(-self.reach))
        damped = graph.op(
            "Mul", graph.op("Sub", np.float64(1), graph.op("Exp", after)), np.float64(self.reach)
        )
        change = graph.op("Mul", graph.op("Add", within, damped), np.float64(self.slope))
        return graph.op("Exp", change) if self.form == "ratio" else change


def fit_level(training: TrainingRows) -> Level | None:
    """`training` has no level yet."""
    schema = training.schema
    if schema.task.classes or training.plan.times is None:
        return None
    if name := next((name for name, entry in schema.history.items() if entry.level), None):
        return _recent_level(training, name)
    time = schema.time or ""
    is_free = time in training.columns and training.columns[time].monotone is None
    return _trend(training, time) if is_free else None


def _recent_level(training: TrainingRows, name: str) -> Level:
    target, sources = training.numbers(training.schema.target.column), [name]
    sources += [x for x in target_averages(training) if x != name]
    if not training.is_amount:
        return RecentLevel("difference", sources, float(target.mean()), -np.inf)
    level = RecentLevel("ratio", sources, float(target.mean()), 0.0)
    values = level.of(_sources(level, training))
    # A ratio to next to nothing explodes, and too high a floor drowns the smallest series.
    # Pearson's statistic weighs one against the other.
    floors = FLOOR_SHARES * np.median(target[target > 0])
    low = values < floors[0]
    raised = (np.maximum(values[low], floor) for floor in floors)
    misfits = [np.sum((target[low] - x) ** 2 / x) for x in raised]
    return replace(level, floor=float(floors[np.argmin(misfits)]))


def _sources(level: Level, training: TrainingRows) -> pa.Table:
    return pa.table({name: training.numbers(name) for name in level.sources})


def target_averages(training: TrainingRows) -> list[str]:
    """The history features that are in the target's unit."""
    schema = training.schema
    return [
        name
        for name, entry in schema.history.items()
        if entry.stat in ("last", "mean") and entry.of in (None, schema.target.column)
    ]


def _trend(training: TrainingRows, name: str) -> Level | None:
    """The seasonal Kendall slope: the median change from a month to the same one a year later.

    Within one year a trend cannot be told from the season, so none is fitted. A time that is a
    plain number has no known season, and a third of its span stands in for the year.
    """
    times = training.numbers(name)
    start, end = float(times.min()), float(times.max())
    cycle = YEAR if training.columns[name].type == "time" else (end - start) / 3 or 1
    ago = ((end - times) / cycle * BLOCKS_A_CYCLE).astype(np.intp)
    with np.errstate(all="ignore"):
        means = np.bincount(ago, training.weight * training.labels) / np.bincount(
            ago, training.weight
        )
        means = (np.log(means) if training.log_link else means)[: BLOCKS_A_CYCLE * CYCLES_READ]
        changes = means[:-BLOCKS_A_CYCLE] - means[BLOCKS_A_CYCLE:]
    changes = changes[np.isfinite(changes)]
    if len(changes) < FEWEST_CHANGES or abs(np.sign(changes).mean()) < AGREEMENT:
        return None
    slope = float(np.median(changes))
    # The longer and the steadier the change has been, the further it is carried on.
    steadiness = abs(slope) / max(float(np.std(changes, ddof=1)), abs(slope) / 10)
    reach = steadiness**2 / 10 * len(changes) / BLOCKS_A_CYCLE * cycle
    form: Form = "ratio" if training.log_link else "difference"
    return Trend(form, [name], start, end, slope / cycle, reach)


def relative_to(level: Level, training: TrainingRows) -> TrainingRows:
    table = _sources(level, training)
    values = level.of(table)
    labels = relative(level.form, training.labels, values)
    # As with exposure in a Poisson model: the ratio to a larger level is known better.
    factor = values if level.form == "ratio" else np.ones(len(values))
    no_past = np.all([np.isnan(column.to_numpy()) for column in table.columns], axis=0)
    if no_past.mean() < MOST_WITHOUT_A_PAST:
        # Their ratio to the fallback tells of their series' size, and would drown the others'.
        labels, factor = np.where(no_past, np.median(labels[~no_past]), labels), factor * ~no_past
    return replace(training, relative=(labels, factor))


def relative(form: Form, values: Floats, level: Floats) -> Floats:
    return values / level if form == "ratio" else values - level
