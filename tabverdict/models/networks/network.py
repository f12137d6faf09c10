"""The shared input layer in front of a model's own body."""

from torch import Tensor, nn

from tabverdict.models.networks.inputs import Inputs
from tabverdict.models.networks.optimiser import Group

SCALE_RATE, EMBEDDING_RATE, SPARSE_EMBEDDING_RATE = 4.0, 0.2, 2.0
"""Multiples of the learning rate.

Embeddings learn slowly, or they would memorise rare levels before the body had learned anything.
A sparse table's row moves only at the step that touches it, where momentum would carry a dense
one on for about ten.
"""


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
        tables = [table for table in self.inputs.modules() if isinstance(table, nn.Embedding)]
        groups = [
            Group([self.inputs.scale], SCALE_RATE, weight_decay),
            Group([t.weight for t in tables if not t.sparse], EMBEDDING_RATE, weight_decay),
            Group([t.weight for t in tables if t.sparse], SPARSE_EMBEDDING_RATE, weight_decay),
            Group(decayed, 1.0, weight_decay),
            Group(free, 1.0, 0.0),
        ]
        return [group for group in groups if group.parameters]
