"""The network: an interaction layer, trees on prefixes of its outputs, and a balance penalty."""

import torch
from torch import Tensor, nn

from tabverdict.errors import InputError
from tabverdict.models.networks.ndtf import NdtfSettings
from tabverdict.models.networks.neural_trees import routing
from tabverdict.models.networks.neural_trees.trees import Routed, Trees

TEMPERATURE_JITTER = 0.1
EPSILON = 1e-6
MAX_WEIGHTS = 2**27
"""Half a gigabyte. The optimiser holds twice as much again."""


class NeuralForest(nn.Module):
    """Shapes and first weights are drawn from torch's global generator."""

    sampling_keys: Tensor  # [nodes], uniform in [0, 1)
    balance_weights: Tensor  # [nodes]

    def __init__(self, settings: NdtfSettings, inputs: int, outputs: int) -> None:
        super().__init__()
        self.settings = settings
        count, width = settings.n_ensembles, settings.interaction_width or inputs
        depths = torch.randint(settings.min_depth, settings.max_depth + 1, (count,))
        if (weights := int((1 << depths).sum()) * (width + 1 + outputs)) > MAX_WEIGHTS:
            raise InputError(
                f"NDTF would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. Lower "
                "model.max_depth, model.n_ensembles or model.interaction_width."
            )
        prefixes = torch.randint(1, width + 1, (count,))
        prefixes[0] = width
        temperatures = settings.temperature + TEMPERATURE_JITTER * torch.randn(count).abs()
        self.interaction = nn.Linear(inputs, width)
        self.trees = Trees(depths, 1 + prefixes, temperatures, outputs)
        self.register_buffer("sampling_keys", torch.rand(self.trees.node_count))
        strength = settings.penalty_factor * settings.lamda
        self.register_buffer("balance_weights", strength * 0.5**self.trees.levels)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        """Scores [rows, outputs] from `x` [rows, inputs], and in training the penalty, if any."""
        hidden = self.interaction(x)
        routed = self._route(torch.cat([torch.ones_like(hidden[:, :1]), hidden], 1))
        penalised = self.training and self.settings.penalty_factor * self.settings.lamda > 0
        return routed.scores, self._penalty(routed) if penalised else None

    def _route(self, x: Tensor) -> Routed:
        soft = self.settings.routes_softly
        if not x.is_cpu or torch.jit.is_tracing():  # type: ignore[attr-defined]
            return (routing.route_soft if soft else routing.route_hard)(self.trees, x)
        # Importing numba is slow, so it waits until a kernel is needed.
        if soft:
            from tabverdict.models.networks.neural_trees.soft_kernel import route_soft

            return route_soft(self.trees, x)
        from tabverdict.models.networks.neural_trees.hard_kernel import route_hard

        return route_hard(self.trees, x)

    def _penalty(self, routed: Routed) -> Tensor:
        """The cost of uneven splits, over a fresh sample of the nodes that the batch reached."""
        # One random shift of fixed keys samples the nodes without a draw for each of them.
        shifted = (self.sampling_keys[routed.visited] + torch.rand(())).frac()
        weights = self.balance_weights[routed.visited] * (shifted < self.settings.node_sampling)
        shares = routed.flows / (routed.flows.sum(1, keepdim=True) + EPSILON)
        return -(weights @ shares.clamp(EPSILON, 1 - EPSILON).log()).sum()
