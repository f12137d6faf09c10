"""Count the categories that a model does not know, and notice a column that is mostly such."""

import pyarrow as pa

from tabverdict.arrays import Array, Floats
from tabverdict.runtime.feeds import CATEGORIES, Feeds, input_layout, missing_cells
from tabverdict.runtime.model import Model
from tabverdict.table.parsing.coerce import read_cells
from tabverdict.table.raw import Batch
from tabverdict.table.schema import ReadOptions

FEWEST_ROWS, MOST_ROWS = 20, 1_000
EXCESS_SHARE = 0.5
"""Above the share of unknown values that the model file expects of fresh rows."""


def score_and_count_unknown(model: Model, typed: pa.Table) -> tuple[Floats, dict[str, int]]:
    """Predictions as [rows, task.width], and each category's count of unknown cells."""
    categories = input_layout(model.card.columns).get(CATEGORIES, [])
    output = model.task.outputs[0]

    def compute(feeds: Feeds) -> list[Array]:
        if not categories:
            return model.scorer.run(feeds, [output])
        values, unknown = model.scorer.run(feeds, [output, "unknown"])
        return [values, unknown & ~missing_cells(feeds[CATEGORIES])]

    values, *unknown = model.scorer.over_table(typed, compute)
    counts = unknown[0].sum(axis=0).tolist() if categories else []
    predictions = values.reshape(len(typed), -1)[:, -model.task.width :]
    return predictions, dict(zip(categories, counts, strict=True))


def mostly_unknown(model: Model, batch: Batch, options: ReadOptions) -> list[str]:
    """Such a column may be spelt otherwise than in training, as 1 and 0 for yes and no."""
    card, reference = model.card, model.card.reference
    if not reference or "unknown" not in model.scorer.outputs or len(batch.rows) < FEWEST_ROWS:
        return []
    typed, _ = read_cells(batch.cells[:MOST_ROWS], batch.rows[:MOST_ROWS], card.columns, options)
    _, counts = score_and_count_unknown(model, typed)
    return [
        name
        for name, count in counts.items()
        if count / len(typed) > reference.columns[name].unknown / reference.rows + EXCESS_SHARE
    ]
