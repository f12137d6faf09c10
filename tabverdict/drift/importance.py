"""Permutation importance of each raw column, measured on predictions, so without labels."""

import numpy as np
import pyarrow as pa

from tabverdict.drift.synthetic import scoring_cost
from tabverdict.runtime.card import Card
from tabverdict.runtime.feeds import chunk_rows, input_layout, pack
from tabverdict.runtime.session import Scorer

ROWS_SCORED = 12_000
FEWEST_ROWS, MOST_ROWS = 16, 1_000


def permutation_importance(
    card: Card, scorer: Scorer, rows: pa.Table, generator: np.random.Generator
) -> dict[str, float]:
    """Each column's share in the mean absolute change of predictions when it is shuffled."""
    wanted = min(max(ROWS_SCORED // scoring_cost(card.columns), FEWEST_ROWS), MOST_ROWS)
    feeds = pack(rows.take(generator.permutation(len(rows))[:wanted]), card.columns)
    output = [card.target.as_task().outputs[0]]
    (before,) = scorer.run(feeds, output)
    count = len(before)
    owners = {feed: np.array(names) for feed, names in input_layout(card.columns).items()}
    # The sample's order is random, so the neighbour's value is a shuffled one, never its own.
    neighbours = {feed: np.roll(cells, 1, axis=0) for feed, cells in feeds.items()}

    names = np.array(list(card.columns))
    together = max(1, chunk_rows(card.columns) * scorer.threads // count)
    changes = []
    for start in range(0, len(names), together):
        shuffled = names[start : start + together, None, None]
        mixed = {
            feed: np.concatenate(np.where(owners[feed] == shuffled, neighbours[feed], cells))
            for feed, cells in feeds.items()
        }
        (after,) = scorer.run(mixed, output)
        changes += np.abs(after.reshape(len(shuffled), -1) - before.ravel()).mean(axis=1).tolist()
    total = sum(changes)
    shares = [change / total if total else 1 / len(names) for change in changes]
    return dict(zip(card.columns, shares, strict=True))
