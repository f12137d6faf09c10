"""Bin a column, and measure how well cross-validated bin means (target encoding) predict.

*Responses* are [k, rows]: an indicator for each class looked at, or a regression target's rank.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats, Ints
from tabverdict.metrics import Ranking, ratio, roc_auc
from tabverdict.runtime.words import Words

MOST_BINS = 64
MOST_EXACT_VALUES = 256
ROWS_IN_A_BIN = 15
FOLDS = 5
PRIOR_ROWS = (0.3, 3.0, 30.0)
BEST_WORDS = 8
TEXT_CHARACTERS = 400


@dataclass(frozen=True)
class Strength:
    """Both are out of sample, and run from 0 (chance) to 1 (the target itself)."""

    explained: float
    """The share of the responses' variance that bin means explain."""
    ranking: float
    """How well they order the rows: 2 * ROC-AUC - 1, or a rank correlation."""


def strength(bins: Ints, responses: Floats, folds: Ints) -> Strength:
    """Each row is predicted by its bin's smoothed mean in the other folds, numbered below FOLDS."""
    # A value seen once can say nothing out of sample, so those share a bin.
    repeated = np.bincount(bins) > 1
    compact = (np.cumsum(repeated) * repeated)[bins]
    size = (int(compact.max()) + 1) * FOLDS
    slots = compact * FOLDS + folds
    rows = np.bincount(slots, minlength=size).reshape(-1, FOLDS)
    sums = np.stack([np.bincount(slots, response, size) for response in responses])
    sums = sums.reshape(len(responses), -1, FOLDS)
    means, variances = responses.mean(axis=1), responses.var(axis=1)
    if not variances.any():
        return Strength(0.0, 0.0)

    residual = sums - rows * means[:, None, None]
    other_residual = residual.sum(axis=2, keepdims=True) - residual
    other_rows = rows.sum(axis=1, keepdims=True) - rows
    shifts = [other_residual / (other_rows + prior) for prior in PRIOR_ROWS]
    gains = [float(np.sum(shift * (2 * residual - rows * shift))) for shift in shifts]
    explained = max(0.0, max(gains) / (len(bins) * float(variances.sum())))
    if not are_classes(responses):
        return Strength(explained, explained**0.5)
    areas = [
        roc_auc(Ranking.of(shift.ravel()), ratio(hits, rows).ravel(), rows.ravel() * 1.0)
        for shift, hits, variance in zip(shifts[np.argmax(gains)], sums, variances, strict=True)
        if variance > 0
    ]
    area = float(np.average(areas, weights=variances[variances > 0]))
    return Strength(explained, max(0.0, 2 * area - 1))


def are_classes(responses: Floats) -> bool:
    """A mid-rank is never 0 or 1."""
    return bool(responses[0, 0] in (0, 1))


def number_bins(values: Floats, responses: Floats) -> Ints:
    """Bins of about equal size, numbered upward from 1. Missing values are bin 0."""
    present = ~np.isnan(values)
    ordered = np.sort(values[present])
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > 0]
    if len(distinct) <= np.clip(len(ordered) // ROWS_IN_A_BIN, 2, MOST_EXACT_VALUES):
        return np.searchsorted(distinct, values, side="right") * present
    edges = [_edges(ordered, MOST_BINS)]
    if are_classes(responses):
        # A rare class would otherwise vanish within one bin, however cleanly it stands apart.
        for response in responses:
            rarer = (response == 1) if response.mean() <= 0.5 else (response == 0)
            if len(own := np.sort(values[present & rarer])):
                edges += [own[:1], np.nextafter(own[-1:], np.inf), _edges(own, 8 // len(responses))]
    return (np.searchsorted(np.unique(np.concatenate(edges)), values, side="right") + 1) * present


def word_bins(texts: pa.Array, responses: Floats) -> tuple[Ints, list[str]]:
    """Each row's most predictive word, as an index into the list, or one past its end."""
    words = Words.of(texts, TEXT_CHARACTERS).lower_case()
    word, row = words.spelling, words.row
    residual = [np.bincount(word, (response - response.mean())[row]) for response in responses]
    best = np.argsort(-np.square(residual).sum(axis=0) / np.bincount(word), kind="stable")
    best = best[:BEST_WORDS]
    rank = np.full(len(words.spellings), len(best))
    rank[best] = np.arange(len(best))
    bins = np.full(len(texts), len(best))
    np.minimum.at(bins, row, rank[word])
    return bins, [words.spellings[i] for i in best]


def _edges(ordered: Floats, most_bins: int) -> Floats:
    count = max(1, min(most_bins, max(4, len(ordered) // ROWS_IN_A_BIN)))
    quantiles = ordered[np.arange(1, count) * len(ordered) // count]
    edges, times = np.unique(quantiles, return_counts=True)
    # A value that fills whole bins gets one to itself.
    return np.concatenate([edges, np.nextafter(edges[times > 1], np.inf)])
