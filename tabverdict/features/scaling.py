"""The networks' view of the features: scaled numbers, missing flags and bins."""

from dataclasses import dataclass

import numpy as np
import onnx

from tabverdict.arrays import Floats, pooled_quantiles
from tabverdict.features.blocks import side_by_side
from tabverdict.features.layout import DENSE, FEATURES, Feature
from tabverdict.features.settings import FeatureSettings
from tabverdict.graph import Graph, ints
from tabverdict.table.schema import Column, Encoding

SMOOTH_CLIP = 3.0
# Keeps squares within float32, whatever arrives.
HARD_CLIP = 1e9


@dataclass(frozen=True)
class Scaling:
    graph: onnx.ModelProto
    """From `features` to `dense`."""
    curved: list[int]
    steps: list[str]


def fit_scaling(
    matrix: Floats, features: list[Feature], columns: dict[str, Column], settings: FeatureSettings
) -> Scaling:
    """`matrix` is a sample of the training rows' features."""
    graph = Graph()
    inputs = graph.input(FEATURES, np.float64, len(features))
    missing = graph.op("IsNaN", inputs)
    numeric = [i for i, feature in enumerate(features) if feature.kind != "category"]
    encodings = {i: _encoding(features[i], columns) for i in numeric}
    # Without any number, a network's dense matrix is this one column of zeros.
    dense, steps = [], ["scaling"]

    chosen = numeric or [0]
    methods = {i: encodings[i].scaling or _usual(features[i], columns, settings) for i in numeric}
    statistics = [
        _statistics(matrix[:, i], features[i], methods[i], settings.min_count) for i in numeric
    ]
    centre, factor, low, high, softness = np.array(statistics or [(0.0,) * 5]).T
    values = graph.op("Gather", inputs, ints(*chosen), axis=1)
    values = graph.op("Where", graph.op("IsNaN", values), centre, values)
    values = graph.op("Min", graph.op("Max", values, low), high)
    scaled = graph.cast(graph.op("Mul", graph.op("Sub", values, centre), factor), np.float32)
    excess = graph.op("Mul", graph.op("Mul", scaled, scaled), softness.astype(np.float32))
    dense.append(graph.op("Div", scaled, graph.op("Sqrt", graph.op("Add", excess, np.float32(1)))))

    if gappy := [i for i in numeric if np.isnan(matrix[:, i]).any()]:
        dense.append(graph.cast(graph.op("Gather", missing, ints(*gappy), axis=1), np.float32))
        steps.append("missing flags")
    width = len(chosen) + len(gappy)
    for i, encoding in encodings.items():
        if encoding.bins and len(known := _known(matrix[:, i])) >= settings.min_count:
            shares = np.linspace(0, 1, encoding.bins + 1)[1:-1]
            edges = np.unique(pooled_quantiles(known, shares, settings.min_count))
            value = graph.op("Gather", inputs, ints(i), axis=1)
            above = graph.op("Greater", value, np.append(-np.inf, edges))
            within = graph.op(
                "And", above, graph.op("LessOrEqual", value, np.append(edges, np.inf))
            )
            dense.append(graph.cast(within, np.float32))
            width += len(edges) + 1
            steps.append("bins")
    graph.output(DENSE, side_by_side(graph, dense), np.float32, width)
    curved = [place for place, i in enumerate(numeric) if features[i].kind != "derived"]
    return Scaling(graph.build(), curved, list(dict.fromkeys(steps)))


def _encoding(feature: Feature, columns: dict[str, Column]) -> Encoding:
    column = columns[feature.sources[0]]
    own = column.type == "vector" or (column.type == "number" and feature.kind == "number")
    return column.encoding if own or feature.kind == "time" else Encoding()


def _usual(feature: Feature, columns: dict[str, Column], settings: FeatureSettings) -> str:
    # Seconds are our unit and not the user's, and a billion of them would drown every other input.
    is_time = columns[feature.sources[0]].type == "time"
    return "robust" if is_time and settings.scaling == "none" else settings.scaling


def _deviation(values: Floats) -> float:
    """The standard deviation, also of values whose squares would overflow or vanish."""
    size = np.abs(values).max()
    return float((values / size).std() * size)


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _statistics(values: Floats, feature: Feature, method: str, min_count: int) -> tuple[float, ...]:
    """The centre, factor, lower and upper bound, and the smooth clip's strength."""
    known = _known(values)
    if len(known) < min_count or known.min() == known.max():
        # No weight has been trained on a change in this column.
        return (0.0,) * 5
    if method == "robust":
        first, centre, third = pooled_quantiles(known, [0.25, 0.5, 0.75], min_count)
        spread = third - first or _deviation(known)
    else:
        centre, spread = (known.mean(), _deviation(known)) if method == "standard" else (0.0, 1.0)
    reach = HARD_CLIP * float(spread)  # Infinite, without a warning, for the largest numbers.
    low, high = centre - reach, centre + reach
    if feature.kind == "time":
        # Every future row lies past the training range, where a network's slope is a guess.
        low, high = pooled_quantiles(known, [0, 1], min_count)
    return centre, 1 / spread, low, high, SMOOTH_CLIP**-2 if method == "robust" else 0.0
