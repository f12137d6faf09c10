"""Join preprocessing, models, calibrator and threshold into one graph."""

import numpy as np
import onnx

from tabverdict.calibration.conformal import Conformal
from tabverdict.calibration.cross_fitting import Calibrated, Postprocessing
from tabverdict.features.layout import FEATURES, LEVEL, UNKNOWN, Layout
from tabverdict.graph import Graph, ints
from tabverdict.models.learner import RAW
from tabverdict.task import Task

LARGEST_LOGARITHM = 700.0


def assemble(preprocessing: onnx.ModelProto, layout: Layout, model: Calibrated) -> onnx.ModelProto:
    """The outputs are those that runtime/card.py describes."""
    graph, task, postprocessing = Graph(), layout.task, model.postprocessing
    prepared = graph.include(preprocessing, {})
    raws, scores = [], []
    for member, _ in model.members:
        raws.append(score := graph.include(onnx.load_from_string(member.graph), prepared)[RAW])
        if member.record.log_link:
            score = graph.op("Exp", graph.op("Min", score, np.float64(LARGEST_LOGARITHM)))
        scores.append(score)
    if model.record.members:
        pairs = zip(scores, model.members, strict=True)
        terms = (graph.op("Mul", score, np.float64(weight)) for score, (_, weight) in pairs)
        raws = scores = [graph.op("Sum", *terms)]
    if layout.relative:
        scores = [
            graph.op("Mul" if layout.relative == "ratio" else "Add", scores[0], prepared[LEVEL])
        ]
        graph.output(LEVEL, prepared[LEVEL], np.float64, 1)
    if postprocessing.conformal:
        value = _bounded(graph, scores[0], postprocessing.conformal)
        graph.output("prediction", graph.op("Reshape", value, ints(-1)), np.float64, None)
        graph.output("interval", _interval(graph, value, postprocessing.conformal), np.float64, 2)
    else:
        _add_decision(graph, task, scores[0], postprocessing)
    graph.output(RAW, raws[0], np.float64, task.width)
    for output in preprocessing.graph.output:
        columns = output.type.tensor_type.shape.dim[1].dim_value
        if output.name == UNKNOWN:
            graph.output(UNKNOWN, prepared[UNKNOWN], bool, columns)
        elif output.name == FEATURES and model.lightgbm_text:
            graph.output("tree_features", prepared[FEATURES], np.float64, columns)
    return graph.build()


def _add_decision(graph: Graph, task: Task, scores: str, postprocessing: Postprocessing) -> None:
    scale, offsets = (
        postprocessing.calibrator.scale,
        np.zeros(task.width) + postprocessing.calibrator.offsets,
    )
    factors = np.full(task.width, scale)
    if task.kind == "binary":
        # A softmax against zero, which is exact in both tails where Sigmoid is approximate.
        factors, offsets = np.append(0, factors), np.append(0, offsets)
    logits = graph.op("Add", graph.op("Mul", scores, factors), offsets)
    probabilities = graph.op("Softmax", logits, axis=1)
    if postprocessing.threshold is None:
        decided = graph.op("ArgMax", probabilities, axis=1, keepdims=0)
    else:
        positive = graph.op("Gather", probabilities, np.int64(1), axis=1)
        flagged = graph.op("GreaterOrEqual", positive, np.float64(postprocessing.threshold))
        decided = graph.cast(flagged, np.int64)
    labels = np.array([str(label) for label in task.classes], object)
    graph.output("prediction", graph.op("Gather", labels, decided), object, None)
    graph.output("probabilities", probabilities, np.float64, len(labels))


def _interval(graph: Graph, value: str, conformal: Conformal) -> str:
    size = graph.op("Max", graph.op("Abs", value), np.float64(conformal.floor))
    size = graph.op("Pow", size, np.float64(conformal.power))
    bounds = graph.op("Add", value, graph.op("Mul", size, np.array([-1, 1]) * conformal.radius))
    return _bounded(graph, bounds, conformal)


def _bounded(graph: Graph, value: str, conformal: Conformal) -> str:
    lowest, highest = map(np.float64, conformal.bounds)
    return graph.op("Min", graph.op("Max", value, lowest), highest)
