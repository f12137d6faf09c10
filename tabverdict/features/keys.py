"""Number the distinct values of categories, of repeated numbers and of pairs of these."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Array, Ints
from tabverdict.features.training_rows import TrainingRows
from tabverdict.graph import Graph, ints
from tabverdict.runtime.session import open_session

HASH_SEEDS = (0x1234_5678, 0x6A09_E667)


@dataclass(frozen=True)
class Key:
    """Level 0 is every value that training did not keep. The rest descend in frequency."""

    sources: tuple[str, ...]
    values: Array
    """The value of each level from 1."""
    levels: Ints
    """Each training row's level."""

    @property
    def size(self) -> int:
        return len(self.values) + 1


def make_key(sources: tuple[str, ...], cells: pa.Array, most_levels: int) -> Key:
    encoded = cells.dictionary_encode()
    found = encoded.indices.to_numpy()
    kept = np.argsort(-np.bincount(found), kind="stable")[:most_levels]
    level = np.zeros(len(encoded.dictionary), np.int32)
    level[kept] = np.arange(1, len(kept) + 1)
    return Key(sources, encoded.dictionary.take(kept).to_numpy(zero_copy_only=False), level[found])


def column_key(training: TrainingRows, name: str, most_levels: int) -> Key:
    if training.columns[name].type == "category":
        return make_key((name,), training.column(name), most_levels)
    # One zero and one NaN, as in `number_levels`.
    numbers = training.numbers(name) + 0.0
    numbers[np.isnan(numbers)] = np.nan
    return make_key((name,), pa.array(numbers), most_levels)


def pair_key(first: Key, second: Key, most_levels: int) -> Key:
    combined = first.levels.astype(np.int64) * second.size + second.levels
    return make_key(first.sources + second.sources, pa.array(combined), most_levels)


def spellings(words: Iterable[str]) -> dict[str, int]:
    """Each word's number from 1, under its usual letter cases too.

    The graph cannot fold case: onnxruntime's StringNormalizer depends on the system's locale.
    """
    exact = {word: number for number, word in enumerate(words, 1)}
    cases = (str.lower, str.upper, str.title, str.capitalize)
    return {
        case(word): number for word, number in reversed(exact.items()) for case in cases
    } | exact


def category_levels(graph: Graph, categories: str, keys: list[Key], keep_case: list[bool]) -> str:
    vocabularies = [
        {word: level for level, word in enumerate(key.values, 1)}
        if exact
        else spellings(key.values)
        for key, exact in zip(keys, keep_case, strict=True)
    ]
    words = [np.array(list(vocabulary), object) for vocabulary in vocabularies]
    levels = [np.fromiter(vocabulary.values(), np.int64) for vocabulary in vocabularies]
    return _hashed_lookup(graph, categories, words, levels)


def number_levels(graph: Graph, numbers: str, keys: list[Key]) -> str:
    levels = [np.arange(1, key.size) for key in keys]
    # The hash reads a number's bytes, which differ between 0.0 and -0.0, and among NaNs.
    for value, test in (
        (0.0, graph.op("Equal", numbers, np.float64(0))),
        (np.nan, graph.op("IsNaN", numbers)),
    ):
        numbers = graph.op("Where", test, np.float64(value), numbers)
    return _hashed_lookup(graph, numbers, [key.values for key in keys], levels)


def pair_levels(graph: Graph, levels: str, singles: list[Key], pairs: list[Key]) -> str:
    """`levels` holds those of `singles`, which include both halves of each pair."""
    position = {key.sources[0]: i for i, key in enumerate(singles)}
    factors = np.zeros((len(singles), len(pairs)), np.int64)
    for i, pair in enumerate(pairs):
        first, second = (position[name] for name in pair.sources)
        factors[[first, second], i] = singles[second].size * len(pairs), len(pairs)
    combined = graph.op("Add", graph.op("MatMul", levels, factors), np.arange(len(pairs)))
    known = [pair.values * len(pairs) + i for i, pair in enumerate(pairs)]
    results = [np.arange(1, pair.size) for pair in pairs]
    return graph.lookup(combined, np.concatenate(known), np.concatenate(results), 0)


def read_tables(graph: Graph, levels: str, tables: dict[int, Array]) -> str:
    """For each position in `levels` that has a table, that level's row of it, side by side."""
    starts = np.cumsum([0, *map(len, tables.values())])[:-1]
    rows = graph.op("Add", graph.op("Gather", levels, ints(*tables), axis=1), starts)
    stacked = np.concatenate(list(tables.values()))
    found = graph.op("Gather", stacked, rows)
    return found if stacked.ndim == 1 else graph.op("Flatten", found, axis=1)


def _hashed_lookup(graph: Graph, cells: str, values: list[Array], levels: Sequence[Ints]) -> str:
    """The graph keeps the values' hashes and never a value, which might be a person's address.

    One lookup serves any number of columns: each node costs a single row a microsecond.
    """
    known = np.concatenate(values)
    hashing = Graph()
    hashing.output("hash", _hash(hashing, hashing.input("value", known.dtype, 1)), np.int64, 1)
    session = open_session(hashing.build().SerializeToString(), threads=1)
    hashes = session.run(None, {"value": known[:, None]})[0][:, 0]
    columns = np.arange(len(values))
    owner = np.repeat(columns, [len(column) for column in values])
    placed = graph.op("Add", _hash(graph, cells), columns)
    return graph.lookup(placed, hashes + owner, np.concatenate(levels), 0)


def _hash(graph: Graph, cells: str) -> str:
    """63 bits. With 32, one new value in 4,000 would pass for one of a million known ones."""
    high, low = (
        graph.cast(
            graph.op("MurmurHash3", cells, domain="com.microsoft", seed=seed, positive=0), np.int64
        )
        for seed in HASH_SEEDS
    )
    return graph.op("Add", graph.op("Mul", high, np.int64(2**31)), low)
