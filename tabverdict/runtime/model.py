"""A loaded model file: raw rows in, prediction columns out."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from tabverdict.arrays import Array, Bools, Floats, Ints
from tabverdict.errors import InputError
from tabverdict.runtime.card import LIGHTGBM_KEY, Card
from tabverdict.runtime.explain import ShapleyExplainer, TreeExplainer
from tabverdict.runtime.feeds import (
    CATEGORIES,
    Feeds,
    blank_rows,
    chunks,
    input_layout,
    missing_cells,
    row_count,
)
from tabverdict.runtime.history import History, absent_history
from tabverdict.runtime.input_check import InputCheck
from tabverdict.runtime.model_file import open_model_file
from tabverdict.runtime.rows import Row, RowReader
from tabverdict.runtime.session import Scorer, joined
from tabverdict.table.overrides import with_settings
from tabverdict.table.parsing.coerce import coerce_table, frame_table

DEFAULT_THRESHOLD = 0.5


class Model:
    """Safe to share between threads.

    A classifier's prediction columns are `prediction` and each `probability_<label>`. A
    regression model's are `prediction`, `prediction_low`, `prediction_high` and any quantiles, such
    as `prediction_q10`. `explain=N` adds `raw_score`, `base_score`, and `reason_<i>` with
    `reason_<i>_effect` for i up to N.
    """

    def __init__(
        self,
        card: Card,
        scorer: Scorer,
        lightgbm_text: str | None = None,
        read: Mapping[str, Any] | None = None,
    ) -> None:
        self.card = card
        self.task = card.target.as_task()
        self.scorer = scorer
        settings = {f"read.{key}": value for key, value in (read or {}).items()}
        self._options = with_settings(card.read, settings, "load:")
        self.rows = RowReader(card.row_columns, self._options)
        self.json_rows = RowReader(card.row_columns, self._options, from_json=True)
        self.history: History | None = None
        """Used by each call that brings no history of its own."""
        self._tracked = ["unknown"] if "unknown" in scorer.outputs else []
        self._lightgbm_text = lightgbm_text
        self.threshold = DEFAULT_THRESHOLD if card.threshold is None else card.threshold
        self._outputs, self._names = self.task.outputs, self.task.prediction_columns

    @classmethod
    def open(
        cls,
        path: str | PathLike[str],
        *,
        threads: int = 0,
        read: Mapping[str, Any] | None = None,
        history: pd.DataFrame | None = None,
    ) -> Self:
        card, scorer, metadata = open_model_file(Path(path), threads)
        model = cls(card, scorer, metadata.get(LIGHTGBM_KEY), read)
        if history is not None:
            model.history = model._history(history)
        return model

    def predict(
        self, frame: pd.DataFrame, explain: int = 0, *, history: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """One row of prediction columns for each row of `frame`, under the same index."""
        if not isinstance(frame, pd.DataFrame):
            raise InputError(
                f"predict takes a pandas DataFrame, not a {type(frame).__name__}. "
                "For one row as a dict, call predict_one."
            )
        columns, past = self.card.row_columns, self._history(history)
        typed = coerce_table(frame_table(frame, columns), columns, self._options, "the frame")
        if past:
            typed = past.complete_table(typed, lambda at: f"Row {at + 1} of the frame")
        check = InputCheck(self.card)
        result = self.predict_typed(typed, explain, check).to_pandas()
        result.index = frame.index
        for message in check.warnings():
            warnings.warn(message, stacklevel=2)
        return result

    def predict_one(
        self, row: Row, explain: int = 0, *, history: pd.DataFrame | None = None
    ) -> dict[str, Any]:
        """The prediction columns for one row, as plain Python values."""
        if hasattr(row, "columns"):
            raise InputError("predict_one takes one row as a dict. For a frame, call predict.")
        feeds = self.rows.pack_one(self.rows.read(row))
        if past := self._history(history):
            if len(past.refused(times := past.times(feeds))):
                raise InputError(f"The row {past.refusal(times[0])}")
            feeds = past.complete_feeds(feeds)
        if explain:
            return self.records(feeds, explain)[0][0]
        return self._record(self.scorer.session.run(self._outputs, feeds))

    def predict_typed(
        self, typed: pa.Table, explain: int = 0, check: InputCheck | None = None
    ) -> pa.Table:
        """The prediction columns for a table of the graph's inputs. `check` counts its rows."""
        names = self.column_names(explain)

        def compute(feeds: Feeds) -> list[Array]:
            if check is None:
                return self._columns(feeds, explain)
            arrays = self._columns(feeds, explain, self._tracked)
            check.add(feeds, arrays.pop() if self._tracked else None)
            return arrays

        if len(typed):
            arrays = self.scorer.over_table(typed, compute)
        else:
            arrays = [x[:0] for x in self._columns(blank_rows(self.card.columns, 1), explain)]
        columns = {}
        for name, values in zip(names, arrays, strict=True):
            vocabulary = self._vocabulary(name)
            columns[name] = values if vocabulary is None else pa.array(vocabulary).take(values)
        return pa.table(columns)

    def records(self, feeds: Feeds, explain: int = 0) -> tuple[list[dict[str, Any]], Bools | None]:
        """A dict of prediction columns for each row, and the graph's `unknown` if it has one."""
        names, tracked = self.column_names(explain), self._tracked
        if row_count(feeds) == 1 and not explain:
            results = self.scorer.run(feeds, self._outputs + tracked)
            return [self._record(results)], results[-1] if tracked else None
        arrays = self._columns(feeds, explain, tracked)
        unknown = arrays.pop() if tracked else None
        columns = []
        for name, values in zip(names, arrays, strict=True):
            vocabulary = self._vocabulary(name)
            cells = values.tolist()
            columns.append(cells if vocabulary is None else [vocabulary[code] for code in cells])
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)], unknown

    def score_and_count_unknown(self, typed: pa.Table) -> tuple[Floats, dict[str, int]]:
        """Predictions as [rows, task.width], and each category's count of unknown cells."""
        categories = input_layout(self.card.columns).get(CATEGORIES, [])
        output = self.task.outputs[0]

        def compute(feeds: Feeds) -> list[Array]:
            if not categories:
                return self.scorer.run(feeds, [output])
            values, unknown = self.scorer.run(feeds, [output, "unknown"])
            return [values, unknown & ~missing_cells(feeds[CATEGORIES])]

        values, *unknown = self.scorer.over_table(typed, compute)
        counts = unknown[0].sum(axis=0).tolist() if categories else []
        predictions = values.reshape(len(typed), -1)[:, -self.task.width :]
        return predictions, dict(zip(categories, counts, strict=True))

    def column_names(self, explain: int = 0) -> list[str]:
        """A model with fewer than `explain` columns gives one reason for each column."""
        if explain < 0:
            raise InputError(f"explain is a number of reasons, 0 or more (got {explain}).")
        if not explain:
            return self._names
        ranks = range(1, min(explain, len(self.card.columns)) + 1)
        reasons = [name for rank in ranks for name in (f"reason_{rank}", f"reason_{rank}_effect")]
        return [*self._names, "raw_score", "base_score", *reasons]

    @cached_property
    def explainer(self) -> ShapleyExplainer | TreeExplainer:
        if self._lightgbm_text is None:
            return ShapleyExplainer(self.card, self.scorer)
        return TreeExplainer(self.card, self.scorer.threads, self._lightgbm_text)

    def _history(self, frame: pd.DataFrame | None) -> History | None:
        if frame is not None:
            return History.from_frame(self.card, frame, self._options)
        if self.card.history and not self.history:
            raise absent_history(self.card, "Pass history=frame here, or to tabverdict.load.")
        return self.history

    def _record(self, results: Sequence[Array]) -> dict[str, Any]:
        """What `_columns` gives for a single row, without numpy's overhead."""
        if self.task.kind == "regression":
            values = [results[0].item(), *results[1].tolist()[0]]
            if self.task.quantiles:
                values += results[2].tolist()[0]
            return dict(zip(self._names, values, strict=True))
        (shares,) = results[0].tolist()
        binary = self.task.kind == "binary"
        decided = shares[1] >= self.threshold if binary else shares.index(max(shares))
        return dict(zip(self._names, (self.task.classes[decided], *shares), strict=True))

    def _columns(self, feeds: Feeds, explain: int, also: Sequence[str] = ()) -> list[Array]:
        """The prediction columns, then the outputs in `also`, from one run of the graph.

        Labels and reasons come as positions in their vocabularies.
        """
        names = [*self._outputs, *also, *(["raw", *self.explainer.needs] if explain else [])]

        def compute(part: Feeds) -> list[Array]:
            found = dict(zip(names, self.scorer.run(part, names), strict=True))
            if self.task.kind == "regression":
                columns = [found["prediction"], *found["interval"].T]
                if self.task.quantiles:
                    columns += list(found["quantiles"].T)
            else:
                columns = [self._decide(found["probabilities"]), *found["probabilities"].T]
            if explain:
                rows = np.arange(row_count(part))
                output = columns[0] if self.task.kind == "multiclass" else np.zeros_like(rows)
                attribution = self.explainer.attribute(part, found, output)
                columns += [found["raw"][rows, output], attribution.base]
                columns += attribution.strongest(explain)
            return columns + [found[name] for name in also]

        parts = chunks(feeds, self.explainer.rows_at_once) if explain else [feeds]
        return joined(list(map(compute, parts)))

    def _decide(self, probabilities: Array) -> Ints:
        if self.task.kind == "binary":
            return (probabilities[:, 1] >= self.threshold).astype(np.intp)
        return probabilities.argmax(axis=1)

    def _vocabulary(self, name: str) -> Sequence[object] | None:
        if name == "prediction":
            return self.task.classes or None
        is_reason = name.startswith("reason_") and not name.endswith("_effect")
        return list(map(self.card.label, self.card.columns)) if is_reason else None
