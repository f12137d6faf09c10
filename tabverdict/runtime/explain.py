"""Share each row's raw score out among the raw columns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Array, Floats, Ints
from tabverdict.errors import InputError
from tabverdict.runtime.card import Card
from tabverdict.runtime.feeds import Feeds, input_layout, row_count
from tabverdict.runtime.integrity import stored_feeds
from tabverdict.runtime.session import Scorer

CELLS_AT_ONCE = 2_000_000
"""Bounds the arrays of one step, whatever the number of rows, columns and classes."""
SEED = 0


@dataclass(frozen=True)
class Attribution:
    effects: Floats
    """[rows, columns], in the order of `Card.columns`. A row's sum is its raw score less `base`."""
    base: Floats
    """[rows]"""

    def strongest(self, count: int) -> list[Array]:
        """By rank: each row's column, as its position, and then that column's effect."""
        order = np.argsort(-np.abs(self.effects), axis=1, kind="stable")[:, :count].copy()
        effects = np.take_along_axis(self.effects, order, axis=1)
        return [part for pair in zip(order.T, effects.T, strict=True) for part in pair]


class TreeExplainer:
    """LightGBM's exact TreeSHAP, with each derived feature credited to its source columns."""

    needs = ("tree_features",)
    """The graph's outputs that `attribute` reads from `found`."""

    def __init__(self, card: Card, threads: int, model_text: str) -> None:
        import lightgbm

        self._booster = lightgbm.Booster(model_str=model_text)
        self._threads = threads
        self._columns = len(card.columns)
        self._features = len(card.tree_sources)
        position = {name: index for index, name in enumerate(card.columns)}
        self._credits = [
            (feature, position[name], 1 / len(sources))
            for feature, sources in enumerate(card.tree_sources)
            for name in sources
        ]
        cells = (self._features + 1) * card.target.as_task().width
        self.rows_at_once = max(1, CELLS_AT_ONCE // cells)

    def attribute(self, feeds: Feeds, found: Mapping[str, Array], output: Ints) -> Attribution:
        """`output` picks, for each row, the column of `raw` to explain."""
        features = found["tree_features"]
        flat = self._booster.predict(features, pred_contrib=True, num_threads=self._threads)
        rows = len(features)
        contributions = np.reshape(flat, (rows, -1, self._features + 1))[np.arange(rows), output]
        effects = np.zeros((rows, self._columns))
        for feature, column, share in self._credits:
            effects[:, column] += share * contributions[:, feature]
        return Attribution(effects, contributions[:, -1])


class ShapleyExplainer:
    """Walks from each background row to the row explained, one column at a time.

    A column's effect is the mean change in the raw score at its step, so the effects add up
    exactly. Every second walk reverses the order of the one before, which cancels most of the
    sampling error from interactions. All rows take the same walks, so a row's explanation does
    not depend on its batch.
    """

    needs = ()

    def __init__(self, card: Card, scorer: Scorer) -> None:
        if not card.background:
            raise InputError(f"The model {card.name} holds no background rows to explain from.")
        self._scorer = scorer
        self._background = stored_feeds(card.background)
        (self._starts,) = scorer.run(self._background, ["raw"])
        walks, columns = len(self._starts), len(card.columns)
        generator = np.random.default_rng(SEED)
        # [walks, columns]: the step at which each column takes the explained row's value.
        self._turn = generator.permuted(np.tile(np.arange(columns), (walks, 1)), axis=1)
        self._turn[1::2] = columns - 1 - self._turn[: walks - 1 : 2]
        position = {name: index for index, name in enumerate(card.columns)}
        self._owners = {
            feed: np.array([position[name] for name in names])
            for feed, names in input_layout(card.columns).items()
        }
        positions = sum(map(len, self._owners.values()))
        self._steps_at_once = max(1, CELLS_AT_ONCE // (positions + self._starts.shape[1]))
        self.rows_at_once = max(1, self._steps_at_once // self._turn.size)

    def attribute(self, feeds: Feeds, found: Mapping[str, Array], output: Ints) -> Attribution:
        rows, steps = row_count(feeds), np.arange(self._turn.size)
        # On a very wide table, even one row's walks are too large to score together.
        parts = np.split(steps, steps[self._steps_at_once :: self._steps_at_once])
        raw = np.concatenate([self._score_steps(feeds, part) for part in parts], axis=1)
        scores = raw.reshape(rows, *self._turn.shape, -1)[np.arange(rows), :, :, output]
        starts = self._starts.T[output]
        changes = np.diff(scores, prepend=starts[:, :, None])
        effects = np.take_along_axis(changes, self._turn[None], axis=2).mean(axis=1)
        return Attribution(effects, starts.mean(axis=1))

    def _score_steps(self, feeds: Feeds, steps: Ints) -> Floats:
        """[rows, steps, width]: the raw score after each step, counted through all the walks."""
        walk, step = np.divmod(steps, self._turn.shape[1])
        taken = self._turn[walk] <= step[:, None]
        mixed = {}
        for feed, owners in self._owners.items():
            cells = np.where(taken[:, owners], feeds[feed][:, None], self._background[feed][walk])
            mixed[feed] = cells.reshape(-1, len(owners))
        (raw,) = self._scorer.run(mixed, ["raw"])
        return raw.reshape(row_count(feeds), len(steps), -1)
