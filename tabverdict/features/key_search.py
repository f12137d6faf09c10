"""Find the numbers whose exact value matters, and the pairs that say more than their halves."""

from itertools import combinations

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats
from tabverdict.features.keys import Key, column_key, make_key, pair_key
from tabverdict.features.target_encoding import TargetEncoder
from tabverdict.features.training_rows import TrainingRows

SAMPLE_CELLS, SAMPLE_ROWS = 2_000_000, (2_000, 100_000)
BINS = 16
ROWS_PER_REPEATED_VALUE = 10
MOST_CONTROLS = 60
MOST_HALVES = 12
T_STATISTIC = 4.0
"""Chance alone gets one of a hundred candidates this far in under 1% of tables."""


def search_keys(training: TrainingRows, most: int) -> list[tuple[str, ...]]:
    """Forward selection among out-of-fold encodings, given those of all single columns.

    A number enters the controls in quantile bins, so its exact value wins only by its spikes.
    """
    # An encoding could move a score against a column's declared direction.
    names = training.of_type("category", "number", "boolean")
    names = [name for name in names if training.columns[name].monotone is None]
    if not most or not names:
        return []
    training = training.at_most(int(np.clip(SAMPLE_CELLS // len(names), *SAMPLE_ROWS)))
    encoder = TargetEncoder(training)
    outcome = training.task.indicators(training.target)[:, 0]

    def encode(key: Key) -> Floats:
        return encoder.out_of_fold(key)[:, 0].astype(np.float64)

    exact = {name: column_key(training, name, len(training)) for name in names}
    binned = {
        name: _binned(training, name)
        for name in names
        if training.columns[name].type == "number" and exact[name].size > BINS
    }
    controls = {name: encode(binned.get(name, exact[name])) for name in names}
    strongest = sorted(names, key=lambda name: -_correlation(controls[name], outcome))
    strongest = strongest[:MOST_CONTROLS]

    repeated = len(training) // ROWS_PER_REPEATED_VALUE
    usable = [name for name in strongest if name not in binned or exact[name].size <= repeated]
    candidates = {exact[name].sources: encode(exact[name]) for name in usable if name in binned}
    halves = [exact[name] for name in usable if exact[name].size > 2][:MOST_HALVES]
    for first, second in combinations(halves, 2):
        pair = pair_key(first, second, len(training))
        if pair.size > max(first.size, second.size):
            candidates[pair.sources] = encode(pair)
    if not candidates:
        return []
    given = np.column_stack([np.ones(len(training)), *(controls[name] for name in strongest)])
    chosen = _forward_selection(np.column_stack(list(candidates.values())), given, outcome, most)
    return [list(candidates)[i] for i in chosen]


def _binned(training: TrainingRows, name: str) -> Key:
    numbers = training.numbers(name)
    edges = np.unique(np.nanquantile(numbers, np.linspace(0, 1, BINS + 1)[1:-1]))
    # The two sides give a frequent value a bin of its own.
    bins = np.searchsorted(edges, numbers) + np.searchsorted(edges, numbers, "right")
    return make_key((name,), pa.array(np.where(np.isnan(numbers), -1, bins)), 2 * BINS)


def _correlation(first: Floats, second: Floats) -> float:
    spread = first.std() * second.std()
    return float(np.mean((first - first.mean()) * second) / spread) if spread else 0.0


def _forward_selection(candidates: Floats, given: Floats, outcome: Floats, most: int) -> list[int]:
    columns = np.column_stack([candidates, outcome])
    columns -= given @ np.linalg.lstsq(given.T @ given, given.T @ columns)[0]
    gram = columns.T @ columns
    negligible = 1e-9 * np.diag(gram) + 1e-30
    chosen: list[int] = []
    while len(chosen) < most:
        spread = np.maximum(np.diag(gram), negligible)
        t = gram[:-1, -1] / np.sqrt(spread[:-1] * spread[-1] / len(outcome))
        if t.max() < T_STATISTIC:
            break
        chosen.append(best := int(t.argmax()))
        gram = gram - np.outer(gram[best], gram[best]) / spread[best]
    return chosen
