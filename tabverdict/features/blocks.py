"""What each kind of preprocessing adds to the graph."""

from dataclasses import dataclass

from tabverdict.arrays import Floats
from tabverdict.features.layout import Code, Feature
from tabverdict.graph import Graph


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


def side_by_side(graph: Graph, values: list[str]) -> str:
    return values[0] if len(values) == 1 else graph.op("Concat", *values, axis=1)


def derived(sources: tuple[str, ...], count: int) -> list[Feature]:
    return [Feature(sources=list(sources), kind="derived")] * count
