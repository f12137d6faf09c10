"""Running counts of what one model was given and what it answered. No value is kept."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from threading import Lock
from typing import Any

import numpy as np

from tabverdict.arrays import Bools
from tabverdict.runtime.feeds import CATEGORIES, Feeds, input_layout, missing_cells
from tabverdict.runtime.model import Model

PROBABILITY_EDGES = (0.001, 0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99)


class Usage:
    """The score is the positive label's probability, the decided class's, or the value."""

    def __init__(self, model: Model) -> None:
        self._task = model.task
        self._layout = input_layout(model.card.columns)
        self._missing = {feed: np.zeros(len(names), int) for feed, names in self._layout.items()}
        self._unknown = np.zeros(len(self._layout.get(CATEGORIES, [])), int)
        self._edges: Sequence[float] = PROBABILITY_EDGES
        if self._task.kind == "regression" and model.card.reference:
            self._edges = model.card.reference.scores[0].histogram.edges
        self._scores = [0] * (len(self._edges) + 1)
        self._lock = Lock()
        self.score_sum = 0.0
        self.rows = 0

    def add(self, feeds: Feeds, records: Sequence[dict[str, Any]], unknown: Bools | None) -> None:
        missing = {feed: missing_cells(cells) for feed, cells in feeds.items()}
        with self._lock:
            self.rows += len(records)
            for feed, flags in missing.items():
                self._missing[feed] += flags.sum(axis=0)
            if unknown is not None:
                self._unknown += (unknown > missing[CATEGORIES]).sum(axis=0)
            for score in map(self._score, records):
                self._scores[bisect_left(self._edges, score)] += 1
                self.score_sum += score

    def missing(self) -> dict[str, int]:
        return {
            name: count
            for feed, names in self._layout.items()
            for name, count in zip(names, self._missing[feed].tolist(), strict=True)
        }

    def unknown(self) -> dict[str, int]:
        return dict(zip(self._layout.get(CATEGORIES, []), self._unknown.tolist(), strict=True))

    def score_buckets(self) -> list[tuple[str, float]]:
        """Upper bounds and cumulative counts, as Prometheus takes them."""
        return list(zip([*map(str, self._edges), "+Inf"], accumulate(self._scores), strict=True))

    def _score(self, record: dict[str, Any]) -> float:
        if self._task.kind == "regression":
            return record["prediction"]
        label = self._task.classes[1] if self._task.kind == "binary" else record["prediction"]
        return record[f"probability_{label}"]
