"""Fit and export any network. A model's module adds its body and its tuning space."""

from __future__ import annotations

import io
import warnings
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import onnx
import torch
from torch import nn

from tabverdict.arrays import Array, Floats
from tabverdict.errors import InputError
from tabverdict.features.layout import CODES, DENSE, FEATURES
from tabverdict.features.store import read_shard
from tabverdict.graph import OPSET, Graph
from tabverdict.models.learner import RAW, Exported, Fit, Job, Learner, loss_weights
from tabverdict.models.networks.inputs import Inputs, fit_segments
from tabverdict.models.networks.loop import Tensors, predict, train
from tabverdict.models.networks.network import Network
from tabverdict.models.networks.objective import Objective
from tabverdict.models.records import Recipe
from tabverdict.models.settings import NetworkSettings
from tabverdict.progress import progress

if TYPE_CHECKING:
    from optuna import Trial

Settings = TypeVar("Settings", bound=NetworkSettings)

SEGMENT_ROWS = 20_000
ROWS_SHOWN, EPOCHS = 400_000, (4, 30)
STEPS_IN_AN_EPOCH, BATCH_SIZES = 70, (32, 2048)
FEWEST_STEPS = 600
SMALL_TABLE, SMALL_TABLE_DROPOUT = 10_000, 0.2
"""Hiding inputs helps where a small table is noisy, and harms where every input counts."""


@dataclass(frozen=True)
class State:
    """Enough to rebuild a network in another process."""

    numbers: int
    segments: Floats
    objective: Objective
    weights: dict[str, Array]


class NetworkLearner(Learner[Settings]):
    family, unit, stops_early = "network", "epoch", False

    @abstractmethod
    def body(self, settings: Settings, inputs: int, outputs: int) -> nn.Module: ...

    @abstractmethod
    def vary_body(self, trial: Trial) -> dict[str, Any]: ...

    def candidates(self, settings: Settings, rows: int) -> dict[str, Settings]:
        batch_size = settings.batch_size or int(np.clip(rows // STEPS_IN_AN_EPOCH, *BATCH_SIZES))
        epochs = int(np.clip(round(ROWS_SHOWN / rows), *EPOCHS))
        epochs = max(epochs, FEWEST_STEPS // max(round(rows / batch_size), 1))
        adapted = {"epochs": settings.epochs or epochs, "batch_size": batch_size}
        candidates = {"defaults": settings.model_copy(update=adapted)}
        if settings.input_dropout is None and rows < SMALL_TABLE:
            hiding = {"input_dropout": SMALL_TABLE_DROPOUT}
            candidates["with input dropout"] = candidates["defaults"].model_copy(update=hiding)
        return candidates

    def vary(self, settings: Settings, trial: Trial) -> Settings:
        rate = settings.learning_rate
        drawn = {
            "learning_rate": trial.suggest_float("learning_rate", rate / 4, rate * 3, log=True),
            "weight_decay": trial.suggest_float("weight_decay", 0.01, 1, log=True),
            "knots": trial.suggest_categorical("knots", [0, 4, 8, 16, 32]),
            "input_dropout": trial.suggest_categorical("input_dropout", [0, 0, 0.05, 0.15]),
        }
        return settings.model_copy(update=drawn | self.vary_body(trial))

    def checkpoints(self, settings: Settings) -> list[int]:
        assert settings.epochs
        return sorted({int(epoch) for epoch in np.linspace(1, settings.epochs, 20).round()})

    def device(self, requested: str) -> str:
        if requested == "cuda" and not torch.cuda.is_available():
            raise InputError("params.yaml: device is cuda, but torch finds no GPU. Set it to auto.")
        return "cuda" if requested != "cpu" and torch.cuda.is_available() else "cpu"

    def fit(self, job: Job[Settings]) -> Fit:
        torch.set_num_threads(job.threads)
        # Decayed weights and saturated sigmoids underflow, which slows a CPU tenfold.
        torch.set_flush_denormal(True)
        settings, layout, scaler = job.settings, job.files.layout, job.files.scaler()
        team = job.team
        rows = read_shard(job.files.train, team, scaler)
        weight = loss_weights(layout.task, rows.target, rows.weight, settings, team)
        objective = Objective.fit(layout, rows.target, weight, settings.focal_gamma, team)
        sampled = team.sample(rows.features, SEGMENT_ROWS, job.seed)
        numbers, segments = sampled.shape[1], fit_segments(sampled, layout.curved, settings.knots)
        network = self._network(job, numbers, segments).to(job.device)
        if team.rank:
            # Workers start from the same weights, and then draw their own batches and dropout.
            torch.manual_seed(hash((job.seed, team.rank)))

        def tensor(values: Array) -> torch.Tensor:
            kind = torch.float32 if values.dtype.kind == "f" else None
            return torch.as_tensor(values, dtype=kind, device=job.device)

        target = objective.standardised(rows.target)
        tensors = Tensors(*map(tensor, (rows.features, rows.codes, target, weight)))
        held = None if job.final else read_shard(job.files.validation, team, scaler)
        fit, last = Fit(), job.checkpoints[-1]
        epochs = train(network, objective, tensors, job)
        for epoch in progress(epochs, job.label, last, "epoch", job.line):
            if epoch in job.checkpoints and held:
                outputs = predict(network, tensor(held.features), tensor(held.codes))
                fit.scores[epoch] = objective.scores(outputs)
            elif epoch in job.checkpoints:
                weights = {name: x.cpu().numpy().copy() for name, x in network.state_dict().items()}
                fit.states[epoch] = State(numbers, segments, objective, weights)
            if epoch == last:
                break
        torch.set_flush_denormal(False)
        return fit

    def export(self, job: Job[Settings], state: State, step: int) -> Exported:
        layout, objective = job.files.layout, state.objective
        network = self._network(job, state.numbers, state.segments).eval()
        network.load_state_dict({name: torch.tensor(x) for name, x in state.weights.items()})
        graph = Graph()
        features = graph.input(FEATURES, np.float64, len(layout.features))
        wiring = graph.include(onnx.load(job.files.scaling), {FEATURES: features})
        outputs = graph.include(_traced(network, state.numbers, len(layout.codes)), wiring)
        spread = graph.op("Mul", graph.cast(outputs[RAW], np.float64), np.float64(objective.spread))
        graph.output(RAW, graph.op("Add", spread, objective.centre), np.float64, layout.task.width)

        shown = job.settings.model_dump(include={"epochs", "batch_size"})
        if job.settings.trials:
            shown = job.settings.model_dump(exclude={"trials"})
        recipe: Recipe = dict(
            shown, kept_epoch=step, inputs=network.inputs.width, device=job.device
        )
        parameters = sum(weights.numel() for weights in network.parameters())
        return Exported(graph.build(), parameters, recipe, layout.log_link)

    def _network(self, job: Job[Settings], numbers: int, segments: Floats) -> Network:
        """The same seed draws the same shapes and starting weights."""
        torch.manual_seed(job.seed)
        layout = job.files.layout
        inputs = Inputs(layout, numbers, segments, job.settings)
        return Network(inputs, self.body(job.settings, inputs.width, layout.task.width))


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
