"""What each column type's module is given, and what it adds to the preprocessing graph."""

from dataclasses import dataclass, field

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.features.layout import Code, Feature
from tabverdict.features.level import Level
from tabverdict.features.settings import FeatureSettings
from tabverdict.features.training_rows import TrainingRows
from tabverdict.graph import Graph, ints
from tabverdict.runtime.feeds import NUMBERS, input_layout


@dataclass(frozen=True)
class Block:
    step: str
    value: str
    """Doubles of shape [rows, len(features)]."""
    features: list[Feature]
    out_of_fold: Floats | None = None
    """What the training rows get in place of `value`, which has seen their labels."""


@dataclass(frozen=True)
class CodeBlock:
    step: str
    value: str
    """Whole numbers of shape [rows, len(codes)]."""
    codes: list[Code]


@dataclass
class Preprocessing:
    """One graph from raw values to features, while it is being fitted."""

    training: TrainingRows
    settings: FeatureSettings
    level: Level | None
    graph: Graph = field(default_factory=Graph)
    blocks: list[Block] = field(default_factory=list)
    code_blocks: list[CodeBlock] = field(default_factory=list)

    @property
    def features(self) -> list[Feature]:
        return [feature for block in self.blocks for feature in block.features]

    def numbers_of(self, *names: str) -> str:
        """These columns' raw values, of shape [rows, positions]."""
        owners = np.array(input_layout(self.training.columns)[NUMBERS])
        positions = np.concatenate([np.flatnonzero(owners == name) for name in names])
        return self.graph.op("Gather", NUMBERS, ints(*positions), axis=1)


def side_by_side(graph: Graph, values: list[str]) -> str:
    return values[0] if len(values) == 1 else graph.op("Concat", *values, axis=1)


def derived(sources: tuple[str, ...], count: int) -> list[Feature]:
    return [Feature(sources=list(sources), kind="derived")] * count
