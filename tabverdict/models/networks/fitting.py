"""Fit and export any network, given its body."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from tabverdict.arrays import Array, Floats
from tabverdict.features.layout import CODES, DENSE, FEATURES
from tabverdict.graph import OPSET, Graph, require_room
from tabverdict.models.learner import RAW, Fit, Job
from tabverdict.models.networks.inputs import Inputs, fit_segments
from tabverdict.models.networks.loop import Tensors, predict, train
from tabverdict.models.networks.network import Network
from tabverdict.models.networks.objective import Objective
from tabverdict.models.records import Exported, Recipe
from tabverdict.progress import progress

SEGMENT_ROWS = 20_000

Body = Callable[[Any, int, int], nn.Module]
"""From the settings and the numbers of inputs and outputs."""


@dataclass(frozen=True)
class State:
    """Enough to rebuild a network in another process."""

    numbers: int
    segments: Floats
    objective: Objective
    weights: dict[str, Array]
    device: str
    """On which it was trained."""


def fit_network(job: Job[Any], body: Body) -> Fit:
    torch.set_num_threads(job.threads)
    # Decayed weights and saturated sigmoids underflow, which slows a CPU tenfold.
    torch.set_flush_denormal(True)
    settings, layout, rows = job.settings, job.fold.layout, job.training(scaled=True)
    objective = Objective.fit(job)
    sampled = job.fold.sample(SEGMENT_ROWS, job.seed, scaled=True)
    numbers = sampled.shape[1]
    segments = fit_segments(sampled, layout.curved, settings.knots, layout.min_count)
    network = _network(job, body, numbers, segments).to(job.device)
    require_room(sum(weights.nbytes for weights in network.parameters()), job.label)
    if job.shard:
        # Workers start from the same weights, and then draw their own batches and dropout.
        torch.manual_seed(hash((job.seed, job.shard)))

    def tensor(values: Array) -> torch.Tensor:
        kind = torch.float32 if values.dtype.kind == "f" else None
        return torch.as_tensor(values, dtype=kind, device=job.device)

    target = objective.standardised(rows.target)
    tensors = Tensors(*map(tensor, (rows.features, rows.codes, target, rows.weight)))
    scored = job.fold.scored(scaled=True)
    fit, last = Fit(), job.checkpoints[-1]
    epochs = train(network, objective, tensors, job)
    for epoch in progress(epochs, job.label, last, "epoch", job.line):
        if epoch in job.checkpoints and scored:
            outputs = predict(network, tensor(scored.features), tensor(scored.codes))
            fit.scores[epoch] = objective.scores(outputs)
        if epoch in job.checkpoints and job.final:
            weights = {name: x.cpu().numpy().copy() for name, x in network.state_dict().items()}
            fit.states[epoch] = State(numbers, segments, objective, weights, job.device)
        if epoch == last:
            break
    torch.set_flush_denormal(False)
    return fit


def export_network(job: Job[Any], body: Body, state: State, step: int) -> Exported:
    layout, objective = job.fold.layout, state.objective
    network = _network(job, body, state.numbers, state.segments).eval()
    network.load_state_dict({name: torch.tensor(x) for name, x in state.weights.items()})
    graph = Graph()
    features = graph.input(FEATURES, np.float64, len(layout.features))
    wiring = graph.include(onnx.load_from_string(job.fold.scaling_graph), {FEATURES: features})
    outputs = graph.include(_traced(network, state.numbers, len(layout.codes)), wiring)
    spread = graph.op("Mul", graph.cast(outputs[RAW], np.float64), np.float64(objective.spread))
    graph.output(RAW, graph.op("Add", spread, objective.centre), np.float64, layout.task.width)

    shown = job.settings.model_dump(include={"epochs", "batch_size"})
    if job.settings.trials:
        shown = job.settings.model_dump(exclude={"trials"})
    recipe: Recipe = dict(shown, kept_epoch=step, inputs=network.inputs.width, device=state.device)
    parameters = sum(weights.numel() for weights in network.parameters())
    return Exported(graph.build(), parameters, recipe, objective.log_link)


def _network(job: Job[Any], body: Body, numbers: int, segments: Floats) -> Network:
    """The same seed draws the same shapes and starting weights."""
    torch.manual_seed(job.seed)
    layout = job.fold.layout
    inputs = Inputs(layout, numbers, segments, job.settings)
    return Network(inputs, body(job.settings, inputs.width, layout.task.width))


def _traced(network: Network, numbers: int, categories: int) -> onnx.ModelProto:
    """The tracing exporter takes a tenth of a second, where the newer one takes several."""
    example = torch.zeros(2, numbers), torch.zeros(2, categories, dtype=torch.long)
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            example,
            file,  # type: ignore[arg-type]
            input_names=[DENSE, CODES],
            output_names=[RAW],
            dynamic_axes={name: {0: "rows"} for name in (DENSE, CODES, RAW)},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())
