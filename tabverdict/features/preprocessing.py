"""Fit all preprocessing on some training rows, as one graph from raw values to features."""

from dataclasses import dataclass

import numpy as np
import onnx

from tabverdict.features.blocks import Block, CodeBlock, side_by_side
from tabverdict.features.categories import add_lookups
from tabverdict.features.layout import CODES, FEATURES, UNKNOWN, Feature
from tabverdict.features.settings import FeatureSettings
from tabverdict.features.times import add_calendar, cap_recent_times
from tabverdict.features.training_rows import TrainingRows
from tabverdict.features.vectors import add_vector_score
from tabverdict.graph import Graph, ints
from tabverdict.runtime.feeds import NUMBERS, TEXTS, input_layout
from tabverdict.table.schema import Column


@dataclass(frozen=True)
class Preprocessing:
    graph: onnx.ModelProto
    """Gives `features`, and with any category also `codes` and `unknown`."""
    blocks: list[Block]
    code_blocks: list[CodeBlock]

    @property
    def features(self) -> list[Feature]:
        return [feature for block in self.blocks for feature in block.features]


def fit_preprocessing(training: TrainingRows, settings: FeatureSettings) -> Preprocessing:
    graph, layout = Graph(), input_layout(training.columns)
    for feed, names in layout.items():
        graph.input(feed, np.float64 if feed == NUMBERS else object, len(names))

    def elements(name: str) -> str:
        positions = [i for i, owner in enumerate(layout[NUMBERS]) if owner == name]
        return graph.op("Gather", NUMBERS, ints(*positions), axis=1)

    blocks = []
    if NUMBERS in layout:
        features = [_raw_feature(name, training.columns[name]) for name in layout[NUMBERS]]
        numbers = cap_recent_times(graph, training, NUMBERS, layout[NUMBERS])
        blocks.append(Block("raw numbers", numbers, features))
    blocks += add_calendar(graph, training, {t: elements(t) for t in training.of_type("time")})
    lookups = add_lookups(graph, training, settings)
    blocks += lookups.blocks
    for name in training.of_type("vector"):
        blocks.append(add_vector_score(graph, training, name, elements(name)))
    for i, name in enumerate(layout.get(TEXTS, [])):
        # Here, since most tables have no text and scipy is slow to import.
        from tabverdict.features.text import add_text

        text = graph.op("Gather", TEXTS, np.int64(i), axis=1)
        blocks += add_text(graph, training, name, text, settings)

    width = sum(len(block.features) for block in blocks)
    graph.output(FEATURES, side_by_side(graph, [b.value for b in blocks]), np.float64, width)
    if lookups.unknown:
        width = sum(len(block.codes) for block in lookups.codes)
        graph.output(CODES, side_by_side(graph, [b.value for b in lookups.codes]), np.int64, width)
        graph.output(UNKNOWN, lookups.unknown, bool, len(training.of_type("category")))
    return Preprocessing(graph.build(), blocks, lookups.codes)


def _raw_feature(name: str, column: Column) -> Feature:
    return Feature(
        sources=[name],
        kind="time" if column.type == "time" else "derived" if column.size else "number",
        monotone=0 if column.monotone is None else 1 if column.monotone == "increasing" else -1,
    )
