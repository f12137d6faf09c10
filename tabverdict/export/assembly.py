"""Join preprocessing, models, calibrator and threshold into one graph."""

import numpy as np
import onnx

from tabverdict.calibration.conformal import Conformal, Scale
from tabverdict.calibration.cross_fitting import Calibrated, Postprocessing
from tabverdict.features.layout import FEATURES, LEVEL, UNKNOWN, Layout
from tabverdict.graph import Graph, ints
from tabverdict.models.learner import RAW
from tabverdict.runtime.feeds import NUMBERS, input_layout
from tabverdict.table.schema import Schema
from tabverdict.task import Task

LARGEST_LOGARITHM = 700.0


def assemble(
    preprocessing: onnx.ModelProto, layout: Layout, schema: Schema, model: Calibrated
) -> onnx.ModelProto:
    """The outputs are those that runtime/card.py describes."""
    graph, task, postprocessing = Graph(), schema.task, model.postprocessing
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
        _add_ranges(graph, value, postprocessing.conformal, schema)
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


def _add_ranges(graph: Graph, value: str, conformal: Conformal, schema: Schema) -> None:
    size = _error_scale(graph, value, conformal.scale, schema)
    outputs = {"interval": np.array([-1, 1]) * conformal.radius, "quantiles": conformal.offsets}
    for name, multiples in outputs.items():
        if len(multiples):
            shifted = graph.op("Add", value, graph.op("Mul", size, multiples))
            graph.output(name, _bounded(graph, shifted, conformal), np.float64, len(multiples))


def _error_scale(graph: Graph, value: str, scale: Scale, schema: Schema) -> str:
    size = graph.op("Max", graph.op("Abs", value), np.float64(scale.floor))
    size = graph.op("Pow", size, np.float64(scale.power))
    if not scale.growth or schema.lead is None:
        return size
    position = input_layout(schema.inputs)[NUMBERS].index(schema.lead)
    lead, longest = graph.op("Gather", NUMBERS, ints(position), axis=1), scale.longest_lead
    # A row with no past has no lead, and is as uncertain as any.
    lead = graph.op("Where", graph.op("Greater", lead, np.float64(0)), lead, np.float64(longest))
    grown = graph.op("Mul", lead, np.float64(scale.growth / longest))
    variance = graph.op("Add", grown, np.float64(1 - scale.growth))
    return graph.op("Mul", size, graph.op("Sqrt", variance))


def _bounded(graph: Graph, value: str, conformal: Conformal) -> str:
    lowest, highest = map(np.float64, conformal.bounds)
    return graph.op("Min", graph.op("Max", value, lowest), highest)
