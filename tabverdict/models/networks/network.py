"""The shared input layer in front of a model's own body."""

from typing import Any

from torch import Tensor, nn

from tabverdict.models.networks.inputs import Inputs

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

    def parameter_groups(self, rate: float, decay: float) -> list[dict[str, Any]]:
        named = list(self.body.named_parameters())
        matrices = [p for name, p in named if p.ndim > 1 and not name.endswith("bias")]
        biases = [p for name, p in named if p.ndim <= 1 or name.endswith("bias")]
        tables = [table for table in self.inputs.modules() if isinstance(table, nn.Embedding)]
        groups = [
            ([self.inputs.scale], SCALE_RATE, decay),
            ([table.weight for table in tables if not table.sparse], EMBEDDING_RATE, decay),
            ([table.weight for table in tables if table.sparse], SPARSE_EMBEDDING_RATE, decay),
            (matrices, 1.0, decay),
            (biases, 1.0, 0.0),
        ]
        return [
            {"params": parameters, "lr": rate * multiple, "weight_decay": weight_decay}
            for parameters, multiple, weight_decay in groups
            if parameters
        ]
