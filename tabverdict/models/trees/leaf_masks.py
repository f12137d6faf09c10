"""Score small trees without branching, which is where a walk loses its time.

Each leaf is a bit, and several trees share a 64-bit word. Every test rules out the leaves on the
side not taken, so a feature's value stands for a row of words: the leaves that it leaves open.
ANDing the rows of all features leaves one bit in each tree. This is the idea of QuickScorer.
"""

import math
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from tabverdict.arrays import Array, Bools, Floats, Ints
from tabverdict.graph import Graph, ints
from tabverdict.models.trees.model_text import Tree
from tabverdict.models.trees.traversal import add_walk

WORD_BITS, WORD_BYTES = 64, 8
MAX_TABLE_BYTES = 64 * 2**20
MAX_JOINT_BINS = 1024
"""Features share a table, with a row for each combination of their bins, up to this size."""
DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
"""Its product with a single bit has top six bits that differ for every position of that bit."""
HASH_SHIFT = np.uint64(WORD_BITS - 6)
ALIGNMENT = 8
"""Sums over whole cache lines are added in the same order wherever a row lies in its batch."""


@dataclass(frozen=True)
class _Feature:
    """Bin `i` holds the values up to `cuts[i]`. The last two hold larger values and NaN."""

    column: int
    nodes: Ints
    cuts: Floats

    @property
    def bins(self) -> int:
        return len(self.cuts) + 2


class LeafMasks:
    """The layout of trees with at most 64 leaves. It is cheap, so ask it before building."""

    def __init__(self, outputs: list[list[Tree]]) -> None:
        self._outputs = len(outputs)
        self._trees = [tree for trees in outputs for tree in trees]
        self._bits = max(len(tree.leaves) for tree in self._trees)
        self._slots = WORD_BITS // self._bits
        multiple = math.lcm(self._slots, ALIGNMENT)
        padded = multiple * math.ceil(len(outputs[0]) / multiple)
        self.places = self._outputs * padded
        self.words = self.places // self._slots
        # The tree at place `p` lives in slot `p // words` of word `p % words`.
        self._places = np.arange(self.places).reshape(-1, padded)[:, : len(outputs[0])].ravel()

        node_counts = [len(tree.left) for tree in self._trees]
        self._node_places = self._places.repeat(node_counts)
        self._thresholds = np.concatenate([tree.thresholds for tree in self._trees])
        self._missing_goes_left = np.concatenate([tree.missing_goes_left for tree in self._trees])
        self._members = {
            root + node: codes
            for root, tree in zip(np.cumsum([0, *node_counts]).tolist(), self._trees, strict=False)
            for node, codes in tree.members.items()
        }
        columns = np.concatenate([tree.features for tree in self._trees])
        order = np.lexsort((self._node_places % self.words, columns))
        used, starts = np.unique(columns[order], return_index=True)
        features = map(self._feature, used.tolist(), np.split(order, starts[1:]))
        affordable = MAX_TABLE_BYTES // (WORD_BYTES * self.words * len(used))
        self.groups = _grouped(list(features), min(affordable, MAX_JOINT_BINS))

    @property
    def fits_in_memory(self) -> bool:
        rows = sum(math.prod(feature.bins for feature in group) for group in self.groups)
        return rows * self.words * WORD_BYTES <= MAX_TABLE_BYTES

    def add_to(self, graph: Graph, features: str) -> str:
        """The sum of each output's trees, as doubles [rows, outputs]."""
        rows = add_walk(graph, features, [_row_finders(group) for group in self.groups])
        rows = graph.op("Transpose", graph.cast(rows, np.int32))
        subtrees = np.concatenate([_leaves_below(tree) for tree in self._trees])
        subtrees <<= self._offsets(self._node_places)[:, None]
        opened = []
        for number, group in enumerate(self.groups):
            table = _add_joint_table(graph, [self._table(feature, subtrees) for feature in group])
            opened.append(graph.op("Gather", table, graph.op("Gather", rows, ints(number))))
        # onnxruntime computes a node's later input first. With the ANDs listed after all the
        # gathers, it therefore uses each gather at once, and does not hold them all in memory.
        return self._add_leaf_sums(graph, reduce(partial(graph.op, "BitwiseAnd"), opened))

    def _feature(self, column: int, nodes: Ints) -> _Feature:
        if nodes[0] not in self._members:
            return _Feature(column, nodes, np.unique(self._thresholds[nodes]))
        highest = max(self._members[node][-1] for node in nodes.tolist())
        return _Feature(column, nodes, np.arange(highest + 1.0))

    def _offsets(self, places: Ints) -> Array:
        return (places // self.words * self._bits).astype(np.uint64)

    def _goes_left(self, feature: _Feature) -> Bools:
        """[nodes, bins]"""
        goes_left = np.zeros((len(feature.nodes), feature.bins), bool)
        if feature.nodes[0] in self._members:
            for row, node in zip(goes_left, feature.nodes.tolist(), strict=True):
                row[self._members[node]] = True
        else:
            goes_left[:, :-1] = [*feature.cuts, np.inf] <= self._thresholds[feature.nodes, None]
        goes_left[:, -1] = self._missing_goes_left[feature.nodes]
        return goes_left

    def _table(self, feature: _Feature, subtrees: Array) -> Array:
        """[bins, words]: the leaves that each bin leaves open."""
        left, right = subtrees[feature.nodes].T
        closed = np.where(self._goes_left(feature).T, right, left)
        words, starts = np.unique(self._node_places[feature.nodes] % self.words, return_index=True)
        table = np.zeros((feature.bins, self.words), np.uint64)
        table[:, words] = np.bitwise_or.reduceat(closed, starts, axis=1)
        return ~table

    def _add_leaf_sums(self, graph: Graph, opened: str) -> str:
        """Find the one open leaf of each tree in `opened` [1, rows, words], and add them up."""
        places = np.repeat(self._places, [len(tree.leaves) for tree in self._trees])
        positions = np.concatenate([np.arange(len(tree.leaves)) for tree in self._trees])
        bits = np.uint64(1) << (positions.astype(np.uint64) + self._offsets(places))
        owned = np.zeros(self.places, np.uint64)
        np.bitwise_or.at(owned, places, bits)
        values = np.zeros((WORD_BITS, self.places))
        values[bits * DE_BRUIJN >> HASH_SHIFT, places] = np.concatenate(
            [tree.leaves for tree in self._trees]
        )

        opened = graph.op("Reshape", opened, ints(-1, 1, self.words))
        leaf = graph.op("BitwiseAnd", opened, owned.reshape(self._slots, self.words))
        hashed = graph.op(
            "BitShift", graph.op("Mul", leaf, DE_BRUIJN), HASH_SHIFT, direction="RIGHT"
        )
        shape = (self._outputs, self.places // self._outputs)
        hashed = graph.op("Reshape", graph.cast(hashed, np.int32), ints(-1, *shape))
        found = graph.op("GatherElements", _add_sparse(graph, values.reshape(-1, *shape)), hashed)
        return graph.op("ReduceSum", found, ints(2), keepdims=0)


def _grouped(features: list[_Feature], most_bins: int) -> list[list[_Feature]]:
    """Each feature joins the first group that has room, the largest first."""
    groups: list[list[_Feature]] = []
    sizes: list[int] = []
    for feature in sorted(features, key=lambda feature: -feature.bins):
        room = (at for at, size in enumerate(sizes) if size * feature.bins <= most_bins)
        if (at := next(room, None)) is None:
            groups.append([feature])
            sizes.append(feature.bins)
        else:
            groups[at].append(feature)
            sizes[at] *= feature.bins
    return groups


def _leaves_below(tree: Tree) -> Array:
    """[nodes, 2]: the bits of the leaves to each node's left and right."""
    children = list(zip(tree.left.tolist(), tree.right.tolist(), strict=True))
    # Leaf `~child` sits at index `child`, and LightGBM numbers a node before its children.
    below = [0] * len(children) + [1 << leaf for leaf in reversed(range(len(tree.leaves)))]
    for node, (left, right) in reversed(list(enumerate(children))):
        below[node] = below[left] | below[right]
    return np.array(below, np.uint64)[np.stack([tree.left, tree.right], axis=1)]


def _row_finders(group: list[_Feature]) -> list[Tree]:
    """Binary searches whose results add up to a row of the group's joint table."""
    strides = np.cumprod([1, *(feature.bins for feature in group)])
    return [_bin_finder(feature, stride) for feature, stride in zip(group, strides, strict=False)]


def _bin_finder(feature: _Feature, stride: int) -> Tree:
    count = len(feature.cuts)
    # The root sends NaN to the last bin. Node `i + 1` tests `cuts[i]`.
    left, right = np.empty((2, count + 1), np.int64)

    def search(low: int, high: int) -> int:
        if low == high:
            return ~low
        middle = (low + high) // 2
        left[middle + 1], right[middle + 1] = search(low, middle), search(middle + 1, high)
        return middle + 1

    left[0], right[0] = search(0, count), ~(count + 1)
    return Tree(
        features=np.full(count + 1, feature.column),
        thresholds=np.append(np.inf, feature.cuts),
        members={},
        missing_goes_left=np.zeros(count + 1, bool),
        left=left,
        right=right,
        leaves=stride * np.arange(feature.bins, dtype=float),
    )


def _add_joint_table(graph: Graph, tables: list[Array]) -> str:
    """The AND of every combination of rows, the first table's varying fastest.

    The file holds only what changes from bin to bin. onnxruntime expands that once, on loading.
    """
    joint = ""
    for table in tables:
        changes = np.diff(table.view(np.int64), axis=0, prepend=0)
        rows = graph.cast(graph.op("CumSum", _add_sparse(graph, changes), np.int64(0)), np.uint64)
        if joint:
            rows = graph.op("BitwiseAnd", graph.op("Unsqueeze", rows, ints(1)), joint)
        joint = graph.op("Reshape", rows, ints(-1, table.shape[1]))
    return joint


def _add_sparse(graph: Graph, array: Array) -> str:
    """A constant that is stored without its zeros."""
    zeros = graph.op("ConstantOfShape", ints(array.size), value=np.zeros(1, array.dtype))
    at = np.flatnonzero(array).astype(np.int32)
    flat = graph.op("ScatterElements", zeros, at, array.ravel()[at])
    return graph.op("Reshape", flat, ints(*array.shape))
