"""Turn the dense matrix and the category codes into one vector for a network's body."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from tabverdict.arrays import Floats, pooled_quantiles
from tabverdict.features.layout import Layout
from tabverdict.models.networks.learner import NetworkSettings

MOST_SEGMENTS = 512
SPARSE_FROM_WEIGHTS = 200_000
"""A larger embedding table is updated only where the batch touches it."""
ONE_HOT_DROPOUT_SHARE = 0.1
"""Few levels are seldom joined by new ones, and hiding them costs accuracy."""


def fit_segments(dense: Floats, curved: list[int], knots: int, min_count: int) -> Floats:
    """A row of (column, lower edge, upper edge) for each segment between quantiles."""
    knots = min(knots, MOST_SEGMENTS // max(len(curved), 1))
    segments = []
    for column in curved if knots > 1 else []:
        distinct, holders = np.unique(dense[:, column], return_counts=True)
        # Quantiles of the rows alone would spend every knot on a frequent value such as zero.
        mixed = np.concatenate([dense[:, column], np.resize(distinct, len(dense) // 2)])
        edges = np.quantile(mixed, np.linspace(0, 1, knots + 1), method="nearest")
        edges = distinct if len(distinct) <= knots + 1 else edges
        # The model file holds the edges, so none may be a rare value.
        shares = (holders.cumsum() - holders / 2)[np.searchsorted(distinct, edges)] / len(dense)
        edges = np.unique(pooled_quantiles(dense[:, column], shares, min_count))
        if len(edges) > 2:
            segments += [(column, low, high) for low, high in pairwise(edges)]
    return np.array(segments).reshape(-1, 3)


class Inputs(nn.Module):
    """dense [rows, numbers] and codes [rows, categories] -> [rows, self.width]."""

    source: Tensor
    middle: Tensor
    slope: Tensor
    owner: Tensor
    level: Tensor
    hiding: Tensor

    def __init__(
        self, layout: Layout, numbers: int, segments: Floats, settings: NetworkSettings
    ) -> None:
        super().__init__()
        source, low, high = torch.as_tensor(segments, dtype=torch.float64).T
        self.register_buffer("source", source.long())
        self.register_buffer("middle", ((low + high) / 2).float())
        self.register_buffer("slope", (1 / (high - low).clamp(min=1e-6)).float())

        codes = list(enumerate(layout.codes))
        hot = [(i, n) for i, code in codes if not code.embedding for n in range(code.levels)]
        owner, level = torch.tensor(hot, dtype=torch.long).reshape(-1, 2).T
        self.register_buffer("owner", owner.contiguous())
        self.register_buffer("level", level.contiguous())
        shares = [1 if code.embedding else ONE_HOT_DROPOUT_SHARE for code in layout.codes]
        self.register_buffer("hiding", torch.tensor(shares) * settings.category_dropout)

        widths = sorted({code.embedding for code in layout.codes if code.embedding})
        self.embeddings = nn.ModuleList(
            Embeddings({i: code.levels for i, code in codes if code.embedding == width}, width)
            for width in widths
        )
        embedded = sum(code.embedding or 0 for code in layout.codes)
        self.width = numbers + len(segments) + len(hot) + embedded
        self.scale = nn.Parameter(torch.ones(self.width))
        self.dropout = nn.Dropout(settings.input_dropout or 0)

    def forward(self, dense: Tensor, codes: Tensor) -> Tensor:
        parts = [dense]
        if self.source.numel():
            ramps = (dense.index_select(1, self.source) - self.middle) * self.slope
            parts.append(ramps.clamp(-0.5, 0.5))
        if self.training and self.hiding.numel():
            codes = codes * (torch.rand(codes.shape, device=codes.device) >= self.hiding)
        if self.owner.numel():
            parts.append((codes.index_select(1, self.owner) == self.level).float())
        parts += [embeddings(codes) for embeddings in self.embeddings]
        return self.dropout(torch.cat(parts, dim=1) * self.scale)


class Embeddings(nn.Module):
    """One table for all columns of one width. codes [rows, categories] -> [rows, n * width]."""

    columns: Tensor
    starts: Tensor

    def __init__(self, levels: dict[int, int], width: int) -> None:
        super().__init__()
        starts = np.cumsum([0, *levels.values()])
        self.register_buffer("columns", torch.tensor(list(levels)))
        self.register_buffer("starts", torch.tensor(starts[:-1]))
        rows = int(starts[-1])
        self.table = nn.Embedding(rows, width, sparse=rows * width > SPARSE_FROM_WEIGHTS)
        nn.init.normal_(self.table.weight, std=0.05)

    def forward(self, codes: Tensor) -> Tensor:
        return self.table(codes.index_select(1, self.columns) + self.starts).flatten(1)
