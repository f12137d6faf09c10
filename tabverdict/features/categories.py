"""Everything that is looked up by exact value: native categories, encodings, codes, crosses."""

import numpy as np

from tabverdict.arrays import Array
from tabverdict.features.blocks import Block, CodeBlock, Preprocessing, derived, side_by_side
from tabverdict.features.key_search import search_keys
from tabverdict.features.keys import (
    Key,
    category_levels,
    column_key,
    number_levels,
    pair_key,
    pair_levels,
    read_tables,
)
from tabverdict.features.layout import UNKNOWN, Code, Feature
from tabverdict.features.settings import FeatureSettings
from tabverdict.features.target_encoding import TargetEncoder
from tabverdict.features.training_rows import TrainingRows
from tabverdict.graph import Graph
from tabverdict.runtime.feeds import CATEGORIES

MOST_NATIVE_LEVELS = 255
"""Past this, LightGBM's own category splits learn noise, and trees rely on the encodings."""
ENCODED_FROM_LEVELS = 12
MOST_LEVELS = 1_000_000
MOST_PAIR_LEVELS = 200_000
HASH_FACTOR, HASH_MODULUS = 48_271, 2**31 - 1


def add_features(fitting: Preprocessing) -> None:
    graph, training, settings = fitting.graph, fitting.training, fitting.settings
    found = search_keys(training, settings.pairs)
    categories = training.of_type("category")
    numbers = [name for name in dict.fromkeys(sum(found, ())) if name not in categories]
    singles = {name: column_key(training, name, MOST_LEVELS) for name in categories + numbers}
    if not singles:
        return
    keys, levels = list(singles.values()), []
    category_keys = keys[: len(categories)]

    if categories:
        keep_case = [training.columns[name].keep_case for name in categories]
        levels.append(category_levels(graph, CATEGORIES, category_keys, keep_case))
        graph.output(UNKNOWN, graph.op("Equal", levels[0], np.int64(0)), bool, len(categories))
        fitting.blocks += _native(graph, levels[0], category_keys, settings)
        fitting.code_blocks += _codes(graph, levels[0], category_keys, training, settings)
        fitting.code_blocks += _crosses(graph, levels[0], categories, training, settings)
    if numbers:
        cells = fitting.numbers_of(*numbers)
        levels.append(number_levels(graph, cells, keys[len(categories) :]))
    halves = [names for names in found if len(names) == 2]
    if pairs := [pair_key(singles[a], singles[b], MOST_PAIR_LEVELS) for a, b in halves]:
        levels = [side_by_side(graph, levels)]
        levels.append(pair_levels(graph, levels[0], keys, pairs))

    encoded = {
        i: key
        for i, key in enumerate(keys + pairs)
        if key.sources in found or (i < len(categories) and key.size > ENCODED_FROM_LEVELS)
    }
    if encoded:
        fitting.blocks.append(_encodings(graph, side_by_side(graph, levels), encoded, training))


def _frequent_levels(key: Key, min_count: int) -> int:
    return int(np.sum(np.bincount(key.levels, minlength=key.size)[1:] >= min_count))


def _up_to(key: Key, last: int, otherwise: float) -> Array:
    """A table that keeps levels 1 to `last`."""
    levels = np.arange(key.size)
    return np.where((levels >= 1) & (levels <= last), levels, otherwise)


def _native(graph: Graph, levels: str, keys: list[Key], settings: FeatureSettings) -> list[Block]:
    tables = {
        i: _up_to(key, _frequent_levels(key, settings.min_count), np.nan) - 1
        for i, key in enumerate(keys)
        if key.size <= MOST_NATIVE_LEVELS
    }
    features = [Feature(sources=list(keys[i].sources), kind="category") for i in tables]
    return [Block("vocabularies", read_tables(graph, levels, tables), features)] if tables else []


def _encodings(graph: Graph, levels: str, keys: dict[int, Key], training: TrainingRows) -> Block:
    encoder = TargetEncoder(training)
    tables = {i: encoder.table(key) for i, key in keys.items()}
    return Block(
        "target and count encodings",
        graph.cast(read_tables(graph, levels, tables), np.float64),
        [feature for key in keys.values() for feature in derived(key.sources, encoder.width)],
        np.hstack([encoder.out_of_fold(key) for key in keys.values()]),
    )


def _codes(
    graph: Graph, levels: str, keys: list[Key], training: TrainingRows, settings: FeatureSettings
) -> list[CodeBlock]:
    tables, codes = {}, []
    for i, key in enumerate(keys):
        encoding = training.columns[key.sources[0]].encoding
        frequent = _frequent_levels(key, settings.min_count)
        kept = min(frequent, encoding.max_tokens or settings.max_tokens)
        tables[i] = _up_to(key, kept, 0)
        usual = settings.embedding if kept > settings.one_hot_max else None
        codes.append(Code(levels=kept + 1, embedding=encoding.embedding or usual))
    return [CodeBlock("one-hot codes and embeddings", read_tables(graph, levels, tables), codes)]


def _crosses(
    graph: Graph, levels: str, names: list[str], training: TrainingRows, settings: FeatureSettings
) -> list[CodeBlock]:
    # A cross goes with any column that has since been excluded.
    crosses = [cross for cross in training.schema.crosses if set(cross) <= set(names)]
    if not crosses:
        return []
    factors = np.zeros((len(names), len(crosses)), np.int64)
    for i, cross in enumerate(crosses):
        for power, name in enumerate(cross, 2):
            factors[names.index(name), i] = pow(HASH_FACTOR, power, HASH_MODULUS)
    hashes = graph.op("Mod", graph.op("MatMul", levels, factors), np.int64(HASH_MODULUS))
    buckets = graph.op("Mod", hashes, np.int64(settings.cross_buckets))
    codes = [Code(levels=settings.cross_buckets + 1, embedding=settings.embedding)] * len(crosses)
    return [CodeBlock("hashed crosses", graph.op("Add", buckets, np.int64(1)), codes)]
