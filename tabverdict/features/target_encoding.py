"""Replace a level by how far its rows' target departs from the average, and by its frequency."""

import numpy as np

from tabverdict.arrays import Floats, Ints
from tabverdict.features.keys import Key
from tabverdict.features.training_rows import TrainingRows

PRIOR_ROWS = (2.0, 100.0)
"""Bounds on how many average rows are mixed into each level."""
HIDDEN_SHARE = 0.3
RAREST_PRIOR = 1e-6


class TargetEncoder:
    """Tables of shape [levels, width + 1]: an effect for each output, then the log count.

    A level without rows gets zeros throughout.
    """

    def __init__(self, training: TrainingRows) -> None:
        self._training = training
        self._outcomes = training.task.indicators(training.target)
        self._weighted = self._outcomes * training.weight[:, None]

    @property
    def width(self) -> int:
        return self._training.task.width + 1

    def table(self, key: Key) -> Floats:
        return self._table(key, np.arange(len(self._training)), self._prior_rows(key))

    def out_of_fold(self, key: Key) -> Floats:
        """Each training row's entry in a table that was made without it."""
        values = np.zeros((len(self._training), self.width), np.float32)
        prior_rows = self._prior_rows(key)
        for fold in self._training.inner:
            values[fold.validation] = self._table(key, fold.train, prior_rows)[
                key.levels[fold.validation]
            ]
        if self._training.covers_one_year:
            # The earliest rows have no past to encode. Unless later rows lack it too, at random,
            # that would mark their season, and no future row would be taken for it.
            draws = np.random.default_rng(self._training.seed).random(len(values))
            values[draws < HIDDEN_SHARE] = 0
        return values

    def _table(self, key: Key, rows: Ints, prior_rows: float) -> Floats:
        training, levels = self._training, key.levels[rows]
        mass = np.bincount(levels, training.weight[rows], key.size)
        sums = np.column_stack([np.bincount(levels, y[rows], key.size) for y in self._weighted.T])
        prior = sums.sum(axis=0) / max(mass.sum(), RAREST_PRIOR)
        means = (sums + prior_rows * prior) / (mass + prior_rows)[:, None]
        if training.log_link:
            effects = np.log((means + RAREST_PRIOR) / (prior + RAREST_PRIOR))
        elif training.task.kind == "regression":
            effects = means - prior
        else:
            effects = _logit(means) - _logit(prior)
        counts = np.log1p(mass * len(training) / max(len(rows), 1))
        return np.column_stack([effects, counts]).astype(np.float32)

    def _prior_rows(self, key: Key) -> float:
        """The variance within levels over that between them, by the method of moments."""
        deviation = self._outcomes[:, 0] - self._outcomes[:, 0].mean()
        counts = np.bincount(key.levels)
        products = np.bincount(key.levels, deviation) ** 2 - np.bincount(key.levels, deviation**2)
        between = np.sum(products / np.maximum(counts, 1)) / max(np.sum(counts[counts > 0] - 1), 1)
        ratio = (deviation.var() - between) / between if between > 0 else np.inf
        return float(np.clip(ratio, *PRIOR_ROWS))


def _logit(probability: Floats) -> Floats:
    safe = np.clip(probability, RAREST_PRIOR, 1 - RAREST_PRIOR)
    return np.log(safe / (1 - safe))
