"""Make rows that follow each column's distribution, and copy no row of the table."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Array, pooled_quantiles
from tabverdict.runtime.feeds import Feeds, build_feeds, column_values, input_layout
from tabverdict.runtime.words import Words, document_frequency
from tabverdict.table.column_types import CATEGORIES, TEXTS
from tabverdict.table.raw import level_counts
from tabverdict.table.schema import ColumnSpec

RARE_LEVEL = "(rare)"
TEXTS_READ = 1_000
MOST_WORDS = 40

SCORES_FOR_ONE_EXPLANATION = 640
TEXT_COST = 4
FEWEST_ROWS, MOST_ROWS = 4, 32


def scoring_cost(columns: Mapping[str, ColumnSpec]) -> int:
    """The rough price, in plain rows, of scoring one row again for each of its columns."""
    return len(columns) * (TEXT_COST if TEXTS in input_layout(columns) else 1)


def synthetic_rows(
    table: pa.Table,
    columns: Mapping[str, ColumnSpec],
    min_count: int,
    generator: np.random.Generator,
) -> Feeds:
    """A Latin hypercube: evenly spaced quantiles of each column, shuffled column by column.

    An explanation scores every column against each of these rows, so wide tables get fewer.
    """
    pairs = SCORES_FOR_ONE_EXPLANATION // scoring_cost(columns) // 2
    count = min(max(2 * pairs, FEWEST_ROWS), MOST_ROWS)
    shares = (np.arange(count) + 0.5) / count

    def block(name: str) -> Array:
        feed = columns[name].handler.feed
        if feed == CATEGORIES:
            return _levels(
                level_counts(table, name), (shares * len(table)).astype(np.intp), min_count
            )
        if feed == TEXTS:
            texts = table[name].slice(0, TEXTS_READ).combine_chunks()
            return _texts(Words.of(texts), count, min_count, generator)
        values = np.column_stack(
            [_numbers(x, shares, min_count) for x in column_values(table, name, columns[name]).T]
        )
        # A vector is missing whole or not at all, so its elements are shuffled among the rest.
        present = ~np.isnan(values).any(axis=1)
        values[present] = generator.permuted(values[present], axis=0)
        return values

    return build_feeds(columns, lambda name: generator.permutation(block(name)))


def _numbers(values: Array, shares: Array, min_count: int) -> Array:
    """Missing values take the highest shares."""
    present = np.mean(~np.isnan(values))
    found = pooled_quantiles(values, shares[shares < present] / present, min_count)
    return np.pad(found, (0, len(shares) - len(found)), constant_values=np.nan)


def _levels(counts: dict[str, int], picks: Array, min_count: int) -> Array:
    ordered = sorted(counts, key=lambda level: (-counts[level], level))
    ends = np.cumsum([counts[level] for level in ordered])
    chosen = [ordered[index] for index in np.searchsorted(ends, picks, side="right")]
    safe = [level if counts[level] >= min_count or not level else RARE_LEVEL for level in chosen]
    return np.array(safe, object)[:, None]


def _texts(words: Words, count: int, min_count: int, generator: np.random.Generator) -> Array:
    """Common words in a random order, as many as real texts hold."""
    holders = document_frequency(words.spelling, words.row)
    common = words.spelling[holders[words.spelling] >= min_count]
    lengths = np.minimum(np.bincount(words.row, minlength=words.rows), MOST_WORDS)
    made = [
        " ".join(words.spellings[index] for index in generator.choice(common, length))
        if len(common)
        else ""
        for length in generator.choice(lengths, count)
    ]
    return np.array(made, object)[:, None]
