"""Warn of columns that reach a model empty or unknown far more often than in training."""

from collections import Counter
from collections.abc import Iterable

from tabverdict.arrays import Bools
from tabverdict.runtime.card import Card
from tabverdict.runtime.feeds import CATEGORIES, Feeds, input_layout, missing_cells, row_count

FEWEST_ROWS = 20
EXCESS_SHARE = 0.5
"""Above the share that the model file expects of fresh rows."""
SPARSE_SHARE = 0.9
"""A column that was this often missing, or unknown, in training may be so in a whole file."""
CHANCE = 1e-4
"""How unlikely it must be that every row is missing, or unknown, for that to count."""


class InputCheck:
    """Counts over one file, frame or request. The command, Python and HTTP share it."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._rows = 0
        self._missing: Counter[str] = Counter()
        self._unknown: Counter[str] = Counter()

    def add(self, feeds: Feeds, unknown: Bools | None) -> None:
        self._rows += row_count(feeds)
        for feed, names in input_layout(self._card.columns).items():
            missing = missing_cells(feeds[feed])
            self._missing.update(dict(zip(names, missing.sum(axis=0).tolist(), strict=True)))
            if feed == CATEGORIES and unknown is not None:
                counts = (unknown & ~missing).sum(axis=0).tolist()
                self._unknown.update(dict(zip(names, counts, strict=True)))

    def warnings(self) -> list[str]:
        found = []
        computed = self._card.history.features if self._card.history else {}
        missing = self._unusual(self._missing, "missing")
        if names := self._listed(x for x in missing if x in computed):
            found.append(
                f"The history gives most rows no {names}, unlike in training. Unless these series "
                "are new, check that it holds them, under the same keys and far enough back."
            )
        if names := self._listed(x for x in missing if x not in computed):
            found.append(
                f"Most cells of {names} are empty, unlike in training. If the values were lost "
                "on the way, these scores are off."
            )
        if names := self._listed(self._unusual(self._unknown, "unknown")):
            found.append(
                f"The model has never seen most values of {names}. If they are spelt otherwise "
                "than in training, these scores are off: `tabverdict drift` shows more."
            )
        return found

    def _listed(self, names: Iterable[str]) -> str:
        return ", ".join(repr(self._card.label(name)) for name in names)

    def _unusual(self, counts: Counter[str], kind: str) -> list[str]:
        reference, rows, names = self._card.reference, self._rows, []
        if reference is None or rows < 2:
            return []
        for name, count in counts.items():
            usual = (getattr(reference.columns[name], kind) + 1) / (reference.rows + 2)
            most = rows >= FEWEST_ROWS and count / rows > usual + EXCESS_SHARE
            if most or (count == rows and usual < SPARSE_SHARE and usual**rows < CHANCE):
                names.append(name)
        return names
