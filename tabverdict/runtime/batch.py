"""`tabverdict predict`: score a table of any length, one batch at a time."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from tabverdict.errors import InputError
from tabverdict.runtime.history import History, row_namer, table_options
from tabverdict.runtime.input_check import InputCheck
from tabverdict.runtime.model import Model
from tabverdict.runtime.output import check_output, write_tables
from tabverdict.table.cell_errors import setting_remedy, summary
from tabverdict.table.load import open_table, raw_batches
from tabverdict.table.names import raw_names
from tabverdict.table.parsing.coerce import read_cells
from tabverdict.table.raw import Batch, Source, text_array
from tabverdict.table.schema import ReadOptions

ROWS_CHECKED_BEFORE_REMOTE = 1_000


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
        return list(dict.fromkeys([*raw_names(self.model.card.row_columns), *self.keep]))

    def score(
        self, batch: Batch, options: ReadOptions, source: object, check: InputCheck | None = None
    ) -> pa.Table:
        typed, errors = read_cells(batch.cells, batch.rows, self.model.card.row_columns, options)
        if errors:
            raise InputError(
                summary(source, errors, setting_remedy(errors) or "Fix or empty those cells.")
            )
        if history := self.model.history:
            typed = history.complete_table(typed, row_namer(batch, source))
        predictions = self.model.predict_typed(typed, self.explain, check)
        kept = {name: batch.cells[name] for name in self.keep}
        return pa.table(kept | dict(zip(predictions.column_names, predictions, strict=True)))


RemoteScorer = Callable[[BatchScorer, Source, ReadOptions], Iterator[pa.Table]]
"""Scores a whole table on other machines."""


def predict_file(
    model: Path,
    table: Path,
    out: Path,
    keep: Sequence[str] = (),
    explain: int = 0,
    settings: Sequence[str] = (),
    history: Path | None = None,
    remote: RemoteScorer | None = None,
) -> None:
    check_output(out, table, history)
    scorer = BatchScorer(Model.open(model), keep, explain)
    card = scorer.model.card
    options, history_options = table_options(card, settings)
    scorer.model.history = History.from_file(card, history, history_options)
    source = open_table(table, options, scorer.names, card.target.column, card.row_columns)
    batches = raw_batches(source, scorer.names, table)
    skipped, check = 0, InputCheck(card)

    def outputs() -> Iterator[pa.Table]:
        nonlocal skipped
        batch = None
        for batch in batches:
            if remote:
                first = batch.cells[:ROWS_CHECKED_BEFORE_REMOTE]
                # A fault in these rows is reported with the rest of its batch, below.
                with suppress(InputError):
                    sample = Batch(first, batch.rows[: len(first)])
                    replace(scorer, explain=0).score(sample, options, table, check)
                yield from remote(scorer, source, options)
                return
            skipped += batch.skipped
            scored = scorer.score(batch, options, table, check)
            yield scored if source.has_types else _with_text(scored, keep)
        if batch is None:
            nothing = pa.table(dict.fromkeys(scorer.names, pa.array([], pa.string())))
            yield scorer.score(Batch(nothing, np.arange(0)), options, table)

    rows = write_tables(out, outputs())
    note = f" Skipped {skipped:,} lines without data (empty, header or totals)." if skipped else ""
    sheet = f" from the sheet {source.sheet!r}" if source.sheet else ""
    print(f"Wrote {rows:,} rows{sheet} to {out}.{note}", file=sys.stderr)
    for message in check.warnings():
        print(f"Warning: {message}", file=sys.stderr)


def _with_text(table: pa.Table, names: Sequence[str]) -> pa.Table:
    """In a workbook or JSON Lines, a column's type may change from one batch to the next."""
    return pa.table(
        {
            name: text_array(table[name]) if name in names else table[name]
            for name in table.column_names
        }
    )
