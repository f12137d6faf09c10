"""Notice a category column that is spelt otherwise than in training, as 1 and 0 for yes and no."""

from tabverdict.arrays import Array
from tabverdict.runtime.feeds import CATEGORIES, Feeds, input_layout, missing_cells
from tabverdict.runtime.model import Model
from tabverdict.table.coerce import read_cells
from tabverdict.table.raw import Batch
from tabverdict.table.schema import ReadOptions

FEWEST_ROWS, MOST_ROWS = 20, 1_000
EXCESS_SHARE = 0.5
"""Above the share of unknown values that the model file expects of fresh rows."""


def mostly_unknown(model: Model, batch: Batch, options: ReadOptions) -> list[str]:
    card, scorer = model.card, model.scorer
    if not card.reference or "unknown" not in scorer.outputs or len(batch.rows) < FEWEST_ROWS:
        return []

    def new_cells(feeds: Feeds) -> list[Array]:
        return [scorer.run(feeds, ["unknown"])[0] & ~missing_cells(feeds[CATEGORIES])]

    typed, _ = read_cells(batch.cells[:MOST_ROWS], batch.rows[:MOST_ROWS], card.columns, options)
    (unknown,) = scorer.over_table(typed, new_cells)
    shares = zip(input_layout(card.columns)[CATEGORIES], unknown.mean(axis=0), strict=True)
    return [
        name
        for name, share in shares
        if share > card.reference.columns[name].unknown / card.reference.rows + EXCESS_SHARE
    ]
