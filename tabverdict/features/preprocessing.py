"""Fit all preprocessing on some training rows, as one graph from raw values to features."""

import numpy as np

from tabverdict.features import categories, numbers, text, times, vectors
from tabverdict.features.blocks import Preprocessing, side_by_side
from tabverdict.features.layout import CODES, FEATURES
from tabverdict.features.level import Level
from tabverdict.features.settings import FeatureSettings
from tabverdict.features.training_rows import TrainingRows
from tabverdict.runtime.feeds import feed_dtype, input_layout

MODULES = (
    (numbers, ("number", "boolean", "time", "vector")),
    (times, ("time",)),
    (categories, ("category", "number", "boolean")),
    (vectors, ("vector",)),
    (text, ("text",)),
)
"""Each adds its features to a table that has any of these column types."""


def fit_preprocessing(
    training: TrainingRows, settings: FeatureSettings, level: Level | None
) -> Preprocessing:
    """Its graph gives `features`, and with any category also `codes` and `unknown`."""
    fitting = Preprocessing(training, settings, level)
    graph = fitting.graph
    for feed, names in input_layout(training.columns).items():
        graph.input(feed, feed_dtype(feed), len(names))
    for module, types in MODULES:
        if training.of_type(*types):
            module.add_features(fitting)

    features = side_by_side(graph, [block.value for block in fitting.blocks])
    graph.output(FEATURES, features, np.float64, len(fitting.features))
    if codes := fitting.code_blocks:
        width = sum(len(block.codes) for block in codes)
        graph.output(CODES, side_by_side(graph, [block.value for block in codes]), np.int64, width)
    return fitting
