"""Make rows that follow each column's distribution, and copy no row of the table."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Array
from tabverdict.runtime.feeds import Feeds, build_feeds, column_values, input_layout
from tabverdict.table.column_types import CATEGORIES, TEXTS
from tabverdict.table.raw import level_counts
from tabverdict.table.schema import ColumnSpec

MIN_COUNT = 5
"""A level or a word that fewer rows hold could point to a person, and is never stored."""
RARE_LEVEL = "(rare)"
WORD = re.compile(r"\w+")
TEXTS_READ = 1_000
MOST_WORDS = 40

SCORES_FOR_ONE_EXPLANATION = 640
TEXT_COST = 4
FEWEST_ROWS, MOST_ROWS = 4, 32


def scoring_cost(columns: Mapping[str, ColumnSpec]) -> int:
    """The rough price, in plain rows, of scoring one row again for each of its columns."""
    return len(columns) * (TEXT_COST if TEXTS in input_layout(columns) else 1)


def synthetic_rows(
    table: pa.Table, columns: Mapping[str, ColumnSpec], generator: np.random.Generator
) -> Feeds:
    """A Latin hypercube: evenly spaced quantiles of each column, shuffled column by column.

    An explanation scores every column against each of these rows, so wide tables get fewer.
    """
    pairs = SCORES_FOR_ONE_EXPLANATION // scoring_cost(columns) // 2
    count = min(max(2 * pairs, FEWEST_ROWS), MOST_ROWS)
    picks = ((np.arange(count) + 0.5) / count * len(table)).astype(np.intp)

    def block(name: str) -> Array:
        feed = columns[name].handler.feed
        if feed == CATEGORIES:
            return _levels(level_counts(table, name), picks)
        if feed == TEXTS:
            sample = column_values(table.slice(0, TEXTS_READ), name, columns[name])
            return _texts(sample[:, 0].tolist(), count, generator)
        values = np.sort(column_values(table, name, columns[name]), axis=0)[picks]
        # A vector is missing whole or not at all, so its elements are shuffled among the rest.
        present = ~np.isnan(values).any(axis=1)
        values[present] = generator.permuted(values[present], axis=0)
        return values

    return build_feeds(columns, lambda name: generator.permutation(block(name)))


def _levels(counts: dict[str, int], picks: Array) -> Array:
    ordered = sorted(counts, key=lambda level: (-counts[level], level))
    ends = np.cumsum([counts[level] for level in ordered])
    chosen = [ordered[index] for index in np.searchsorted(ends, picks, side="right")]
    safe = [level if counts[level] >= MIN_COUNT or not level else RARE_LEVEL for level in chosen]
    return np.array(safe, object)[:, None]


def _texts(sample: list[str], count: int, generator: np.random.Generator) -> Array:
    """Common words in a random order, as many as real texts hold."""
    texts = [WORD.findall(text) for text in sample]
    holders = Counter(word for words in texts for word in set(words))
    common = [word for words in texts for word in words if holders[word] >= MIN_COUNT]
    lengths: Array = generator.choice(np.minimum(list(map(len, texts)), MOST_WORDS), count)
    made = [
        " ".join(common[index] for index in generator.integers(len(common), size=length))
        if common
        else ""
        for length in lengths
    ]
    return np.array(made, object)[:, None]
