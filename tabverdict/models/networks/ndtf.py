"""The neural decision tree forest."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from torch import nn

from tabverdict.models.networks.learner import NetworkLearner
from tabverdict.models.networks.neural_trees.forest import NeuralForest
from tabverdict.models.settings import NdtfSettings

if TYPE_CHECKING:
    from optuna import Trial


class Ndtf(NetworkLearner[NdtfSettings]):
    def body(self, settings: NdtfSettings, inputs: int, outputs: int) -> nn.Module:
        return NeuralForest(settings, inputs, outputs)

    def vary_body(self, trial: Trial) -> dict[str, Any]:
        depth = trial.suggest_int("max_depth", 3, 6)
        return {
            "n_ensembles": trial.suggest_int("n_ensembles", 4, 32, log=True),
            "min_depth": depth - 1,
            "max_depth": depth,
            "temperature": trial.suggest_float("temperature", 0.2, 2, log=True),
            "interaction_width": trial.suggest_categorical("interaction_width", [24, 48, 96]),
        }


LEARNER = Ndtf()
