"""`tabverdict predict`: score a table of any length, one batch at a time."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from tabverdict.errors import InputError
from tabverdict.runtime.model import Model
from tabverdict.runtime.output import check_output, write_tables
from tabverdict.table.cell_errors import setting_remedy, summary
from tabverdict.table.load import open_table, raw_batches, with_conventions
from tabverdict.table.names import raw_names
from tabverdict.table.overrides import read_options
from tabverdict.table.parsing.coerce import read_cells
from tabverdict.table.raw import Batch, Source, text_array
from tabverdict.table.schema import ReadOptions

FEWEST_ROWS, MOST_ROWS = 20, 1_000
EXCESS_SHARE = 0.5
"""Above the share of unknown values that the model file expects of fresh rows."""


@dataclass(frozen=True)
class BatchScorer:
    """The step from one batch of raw cells to its output rows, which needs no other batch."""

    model: Model
    keep: Sequence[str] = ()
    explain: int = 0

    def __post_init__(self) -> None:
        if clashes := set(self.keep) & set(self.model.column_names(self.explain)):
            raise InputError(f"--keep {min(clashes)}: the output has a column of that name.")

    @property
    def names(self) -> list[str]:
        """The columns that a batch must have."""
        return list(dict.fromkeys([*raw_names(self.model.card.columns), *self.keep]))

    def score(self, batch: Batch, options: ReadOptions, source: object) -> pa.Table:
        typed, errors = read_cells(batch.cells, batch.rows, self.model.card.columns, options)
        if errors:
            raise InputError(
                summary(source, errors, setting_remedy(errors) or "Fix or empty those cells.")
            )
        predictions = self.model.predict_typed(typed, self.explain)
        kept = {name: batch.cells[name] for name in self.keep}
        return pa.table(kept | dict(zip(predictions.column_names, predictions, strict=True)))


RemoteScorer = Callable[[BatchScorer, Source, ReadOptions], Iterator[pa.Table]]
"""Scores a whole table on other machines, by the conventions detected in its first batch."""


def predict_file(
    model: Path,
    table: Path,
    out: Path,
    keep: Sequence[str] = (),
    explain: int = 0,
    settings: Sequence[str] = (),
    remote: RemoteScorer | None = None,
) -> None:
    check_output(out, table)
    scorer = BatchScorer(Model.open(model), keep, explain)
    card = scorer.model.card
    options = read_options(card.read, settings)
    source = open_table(table, options, scorer.names, card.target.column)
    batches = raw_batches(source, scorer.names, table)
    skipped, unseen = 0, None

    def outputs() -> Iterator[pa.Table]:
        nonlocal skipped, unseen
        batch = None
        for batch, detected in with_conventions(batches, card.columns, options):
            if unseen is None:
                unseen = _mostly_unknown(scorer.model, batch, detected)
            if remote:
                yield from remote(scorer, source, detected)
                return
            skipped += batch.skipped
            scored = scorer.score(batch, detected, table)
            yield scored if source.has_types else _with_text(scored, keep)
        if batch is None:
            nothing = pa.table(dict.fromkeys(scorer.names, pa.array([], pa.string())))
            yield scorer.score(Batch(nothing, np.arange(0)), options, table)

    rows = write_tables(out, outputs())
    note = f" Skipped {skipped:,} lines without data (empty, header or totals)." if skipped else ""
    print(f"Wrote {rows:,} rows to {out}.{note}", file=sys.stderr)
    if unseen:
        print(
            f"Warning: the model has never seen most values of {', '.join(map(repr, unseen))}. "
            "If they are spelt otherwise than in training, these scores are off: "
            "`tabverdict drift` shows more.",
            file=sys.stderr,
        )


def _with_text(table: pa.Table, names: Sequence[str]) -> pa.Table:
    """In a workbook or JSON Lines, a column's type may change from one batch to the next."""
    return pa.table(
        {
            name: text_array(table[name]) if name in names else table[name]
            for name in table.column_names
        }
    )


def _mostly_unknown(model: Model, batch: Batch, options: ReadOptions) -> list[str]:
    """Such a column may be spelt otherwise than in training, as 1 and 0 for yes and no."""
    card, reference = model.card, model.card.reference
    if not reference or "unknown" not in model.scorer.outputs or len(batch.rows) < FEWEST_ROWS:
        return []
    typed, _ = read_cells(batch.cells[:MOST_ROWS], batch.rows[:MOST_ROWS], card.columns, options)
    _, counts = model.score_and_count_unknown(typed)
    return [
        name
        for name, count in counts.items()
        if count / len(typed) > reference.columns[name].unknown / reference.rows + EXCESS_SHARE
    ]
