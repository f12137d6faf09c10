"""The shared input layer in front of a model's own body."""

from torch import Tensor, nn

from tabverdict.models.networks.inputs import Inputs
from tabverdict.models.optimiser import Group

INPUT_RATE_SCALE = 4.0


class Network(nn.Module):
    """A body maps [rows, inputs] to outputs [rows, width] and a penalty or None.

    While it trains, an ensemble may give [members, rows, width], each with a loss of its own.
    """

    def __init__(self, inputs: Inputs, body: nn.Module) -> None:
        super().__init__()
        self.inputs, self.body = inputs, body

    def forward(self, dense: Tensor, codes: Tensor) -> tuple[Tensor, Tensor | None]:
        return self.body(self.inputs(dense, codes))

    def groups(self, weight_decay: float) -> list[Group]:
        named = list(self.body.named_parameters())
        decayed = [p for name, p in named if p.ndim > 1 and not name.endswith("bias")]
        free = [p for name, p in named if p.ndim <= 1 or name.endswith("bias")]
        groups = [
            Group(list(self.inputs.parameters()), INPUT_RATE_SCALE, weight_decay),
            Group(decayed, 1.0, weight_decay),
            Group(free, 1.0, 0.0),
        ]
        return [group for group in groups if group.parameters]
