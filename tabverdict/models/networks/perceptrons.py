"""The layers of the MLP: several perceptrons as one batched network."""

import torch
from torch import Tensor, nn

from tabverdict.models.networks.mlp import MlpSettings

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "silu": nn.SiLU, "selu": nn.SELU, "tanh": nn.Tanh}


class Linears(nn.Module):
    """[members, rows, inputs] -> [members, rows, outputs], as one batched product."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(members, inputs, outputs) * gain / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x @ self.weight + self.bias
        return torch.baddbmm(self.bias, x.expand(len(self.weight), -1, -1), self.weight)


class BatchNorms(nn.Module):
    """Batch norm of [members, rows, width], apart for each member."""

    def __init__(self, members: int, width: int) -> None:
        super().__init__()
        self.members, self.width = members, width
        self.norm = nn.BatchNorm1d(members * width)

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x.transpose(0, 1).flatten(1))
        return normed.reshape(-1, self.members, self.width).transpose(0, 1)


class Perceptrons(nn.Module):
    """[rows, inputs] -> [members, rows, outputs] in training, and their mean afterwards."""

    def __init__(self, settings: MlpSettings, inputs: int, outputs: int) -> None:
        super().__init__()
        members, width = settings.members, settings.width
        self.layers = nn.Sequential()
        for layer in range(settings.layers):
            self.layers.append(Linears(members, width if layer else inputs, width))
            if settings.norm != "none":
                batch = settings.norm == "batch"
                self.layers.append(BatchNorms(members, width) if batch else nn.LayerNorm(width))
            self.layers.append(ACTIVATIONS[settings.activation]())
            self.layers.append(nn.Dropout(settings.dropout))
        self.layers.append(Linears(members, width, outputs, gain=0.1))

    def forward(self, x: Tensor) -> tuple[Tensor, None]:
        outputs = self.layers(x)
        return outputs if self.training else outputs.mean(dim=0), None
