"""Join preprocessing, models, calibrator and threshold into one graph."""

from dataclasses import dataclass

import numpy as np
import onnx

from tabverdict.calibration.conformal import Conformal
from tabverdict.calibration.cross_fitting import Finish
from tabverdict.features.layout import FEATURES, UNKNOWN, Layout
from tabverdict.graph import Graph, ints
from tabverdict.models.learner import RAW
from tabverdict.task import Task

LARGEST_LOGARITHM = 700.0


@dataclass(frozen=True)
class Member:
    graph: onnx.ModelProto
    log_link: bool
    weight: float


def assemble(
    preprocessing: onnx.ModelProto,
    layout: Layout,
    members: list[Member],
    finish: Finish,
    show_features: bool,
) -> onnx.ModelProto:
    """The outputs are those that runtime/card.py describes."""
    graph, task = Graph(), layout.task
    prepared = graph.include(preprocessing, {})
    raws = [graph.include(member.graph, prepared)[RAW] for member in members]
    scores = [
        graph.op("Exp", graph.op("Min", raw, np.float64(LARGEST_LOGARITHM))) if x.log_link else raw
        for x, raw in zip(members, raws, strict=True)
    ]
    if len(members) > 1:
        pairs = zip(members, scores, strict=True)
        raws = scores = [
            graph.op("Sum", *(graph.op("Mul", s, np.float64(x.weight)) for x, s in pairs))
        ]

    if finish.conformal:
        value = graph.op("Max", scores[0], np.float64(finish.conformal.lowest))
        graph.output("prediction", graph.op("Reshape", value, ints(-1)), np.float64, None)
        graph.output("interval", _interval(graph, scores[0], finish.conformal), np.float64, 2)
    else:
        _add_decision(graph, task, scores[0], finish)
    graph.output(RAW, raws[0], np.float64, task.width)
    for output in preprocessing.graph.output:
        columns = output.type.tensor_type.shape.dim[1].dim_value
        if output.name == UNKNOWN:
            graph.output(UNKNOWN, prepared[UNKNOWN], bool, columns)
        elif output.name == FEATURES and show_features:
            graph.output("tree_features", prepared[FEATURES], np.float64, columns)
    return graph.build()


def _add_decision(graph: Graph, task: Task, scores: str, finish: Finish) -> None:
    scale, offsets = finish.calibrator.scale, np.zeros(task.width) + finish.calibrator.offsets
    factors = np.full(task.width, scale)
    if task.kind == "binary":
        # A softmax against zero, which is exact in both tails where Sigmoid is approximate.
        factors, offsets = np.append(0, factors), np.append(0, offsets)
    logits = graph.op("Add", graph.op("Mul", scores, factors), offsets)
    probabilities = graph.op("Softmax", logits, axis=1)
    if finish.threshold is None:
        decided = graph.op("ArgMax", probabilities, axis=1, keepdims=0)
    else:
        positive = graph.op("Gather", probabilities, np.int64(1), axis=1)
        flagged = graph.op("GreaterOrEqual", positive, np.float64(finish.threshold))
        decided = graph.cast(flagged, np.int64)
    labels = np.array([str(label) for label in task.classes], object)
    graph.output("prediction", graph.op("Gather", labels, decided), object, None)
    graph.output("probabilities", probabilities, np.float64, len(labels))


def _interval(graph: Graph, value: str, conformal: Conformal) -> str:
    size = graph.op("Max", value, np.float64(conformal.floor))
    size = graph.op("Pow", size, np.float64(conformal.power))
    bounds = graph.op("Add", value, graph.op("Mul", size, np.array([-1, 1]) * conformal.radius))
    return graph.op("Max", bounds, np.float64(conformal.lowest))
