"""Cut a column into cells, and measure how much a row's cell says about its outcome.

*Outcomes* are [k, rows]: one indicator for each class looked at, or a number's rank.
"""

import string
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Floats, Ints
from tabverdict.metrics import Ranking, ratio, roc_auc

MOST_BINS = 64
MOST_EXACT_VALUES = 256
ROWS_IN_A_BIN = 15
FOLDS = 5
PRIOR_ROWS = (0.3, 3.0, 30.0)
TELLING_WORDS = 8
TEXT_CHARACTERS = 400


@dataclass(frozen=True)
class Strength:
    """Both are out of sample, and run from 0 (chance) to 1 (the target itself)."""

    explained: float
    """The share of the outcomes' variance that cell means explain."""
    ranking: float
    """How well they order the rows: 2 * ROC-AUC - 1, or a rank correlation."""


def strength(cells: Ints, outcomes: Floats, folds: Ints) -> Strength:
    """Each row is predicted by its cell's mean in the other folds, numbered below FOLDS."""
    # A value seen once can say nothing out of sample, so those share a cell.
    repeated = np.bincount(cells) > 1
    compact = (np.cumsum(repeated) * repeated)[cells]
    size = (int(compact.max()) + 1) * FOLDS
    slots = compact * FOLDS + folds
    rows = np.bincount(slots, minlength=size).reshape(-1, FOLDS)
    sums = np.stack([np.bincount(slots, outcome, size) for outcome in outcomes])
    sums = sums.reshape(len(outcomes), -1, FOLDS)
    means, variances = outcomes.mean(axis=1), outcomes.var(axis=1)
    if not variances.any():
        return Strength(0.0, 0.0)

    excess = sums - rows * means[:, None, None]
    other_excess = excess.sum(axis=2, keepdims=True) - excess
    other_rows = rows.sum(axis=1, keepdims=True) - rows
    shifts = [other_excess / (other_rows + prior) for prior in PRIOR_ROWS]
    gains = [float(np.sum(shift * (2 * excess - rows * shift))) for shift in shifts]
    explained = max(0.0, max(gains) / (len(cells) * float(variances.sum())))
    if not are_classes(outcomes):
        return Strength(explained, explained**0.5)
    areas = [
        roc_auc(Ranking.of(shift.ravel()), ratio(hits, rows).ravel(), rows.ravel() * 1.0)
        for shift, hits, variance in zip(shifts[np.argmax(gains)], sums, variances, strict=True)
        if variance > 0
    ]
    area = float(np.average(areas, weights=variances[variances > 0]))
    return Strength(explained, max(0.0, 2 * area - 1))


def are_classes(outcomes: Floats) -> bool:
    """A mid-rank is never 0 or 1."""
    return bool(outcomes[0, 0] in (0, 1))


def number_cells(values: Floats, outcomes: Floats) -> Ints:
    """Bins of about equal size, numbered upward from 1. Missing values are cell 0."""
    present = ~np.isnan(values)
    ordered = np.sort(values[present])
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > 0]
    if len(distinct) <= np.clip(len(ordered) // ROWS_IN_A_BIN, 2, MOST_EXACT_VALUES):
        return np.searchsorted(distinct, values, side="right") * present
    edges = [_edges(ordered, MOST_BINS)]
    if are_classes(outcomes):
        # A rare class would otherwise vanish within one bin, however cleanly it stands apart.
        for outcome in outcomes:
            rarer = (outcome == 1) if outcome.mean() <= 0.5 else (outcome == 0)
            if len(own := np.sort(values[present & rarer])):
                edges += [own[:1], np.nextafter(own[-1:], np.inf), _edges(own, 8 // len(outcomes))]
    return (np.searchsorted(np.unique(np.concatenate(edges)), values, side="right") + 1) * present


def word_cells(texts: pa.Array, outcomes: Floats) -> tuple[Ints, list[str]]:
    """Each row's most telling word, as an index into the list, or one past its end."""
    split = pc.utf8_split_whitespace(pc.utf8_slice_codeunits(texts, 0, TEXT_CHARACTERS))
    spelled = pc.dictionary_encode(pc.list_flatten(split))
    words = pc.dictionary_encode(
        pc.utf8_lower(pc.utf8_trim(spelled.dictionary, string.punctuation))
    )
    word = words.indices.to_numpy()[spelled.indices.to_numpy()]
    row = pc.list_parent_indices(split).to_numpy()
    excess = [np.bincount(word, (outcome - outcome.mean())[row]) for outcome in outcomes]
    telling = np.argsort(-np.square(excess).sum(axis=0) / np.bincount(word), kind="stable")
    telling = telling[:TELLING_WORDS]
    place = np.full(len(words.dictionary), len(telling))
    place[telling] = np.arange(len(telling))
    cells = np.full(len(texts), len(telling))
    np.minimum.at(cells, row, place[word])
    return cells, words.dictionary.take(telling).to_pylist()


def _edges(ordered: Floats, most_bins: int) -> Floats:
    bins = max(1, min(most_bins, max(4, len(ordered) // ROWS_IN_A_BIN)))
    edges, times = np.unique(ordered[np.arange(1, bins) * len(ordered) // bins], return_counts=True)
    # A value that fills whole bins gets one to itself.
    return np.concatenate([edges, np.nextafter(edges[times > 1], np.inf)])
