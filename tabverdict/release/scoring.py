"""Score the test rows through the model files. Nothing else reads the test labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats
from tabverdict.calibration.threshold import needed_columns
from tabverdict.io.documents import Document
from tabverdict.io.parquet import read_table, read_tables
from tabverdict.io.workspace import RELEASED_MODEL
from tabverdict.models.records import OutOfFold
from tabverdict.release.cautions import cautions
from tabverdict.release.ledger import Opening
from tabverdict.runtime.model import Model
from tabverdict.split.columns import entity_codes
from tabverdict.split.record import SplitRecord
from tabverdict.table.history import HistorySpec, Past, rolling_cutoffs, with_features
from tabverdict.table.schema import Schema
from tabverdict.verdict.comparison import compare
from tabverdict.verdict.evaluation import Comparison, Evaluation, Outcome
from tabverdict.verdict.scoring import ScoredRows, figures


class Result(Document):
    """releases/<N>/result.json"""

    opening: Opening
    openings: int
    """How often the test set had been opened, this time included."""
    target: str
    split: SplitRecord
    outcome: Outcome
    """The verdict, which the development rows gave and the test rows cannot change."""
    metric: str
    test: dict[str, dict[str, float | None]]
    development: dict[str, dict[str, float | None]]
    """Both by model, then by metric."""
    comparison: Comparison | None
    """None where the test rows leave the metric undefined, as one class leaves PR-AUC."""
    cautions: list[str] = []
    """Budgets that the champion breaks, and where the test rows contradict the verdict."""
    tested_file: str = RELEASED_MODEL
    shipped_file: str = RELEASED_MODEL
    """Both in the release's folder. They differ where a refit ships, which has no test score."""


@dataclass(frozen=True)
class TestSet:
    table: pa.Table
    rows: ScoredRows
    target: str
    split: SplitRecord


def read_test_rows(
    path: Path,
    validated: Sequence[Path],
    schema: Schema,
    split: SplitRecord,
    gap: float,
    evaluation: Evaluation,
) -> TestSet:
    """Fails if they cannot be scored, as when they lack a column that values the outcomes."""
    names = [*schema.features, *needed_columns(schema, evaluation.decision)]
    names += filter(None, [split.time, split.entity])
    table = read_table(path, list(dict.fromkeys(names)))
    if schema.history:
        table = with_features(
            table, _history_features(HistorySpec.of(schema, gap), path, validated)
        )
    groups = None if split.entity is None else entity_codes(table[split.entity])
    times = None if split.time is None else table[split.time].to_numpy()
    rows = ScoredRows.of(schema, evaluation.decision, table, groups, times)
    return TestSet(table, rows, schema.target.column, split)


def _history_features(
    spec: HistorySpec, test: Path, validated: Sequence[Path]
) -> dict[str, Floats]:
    """As if the history were renewed each horizon, from the last time before the test period."""
    past = Past(spec, read_tables(validated, list(spec.columns)))
    rows = read_table(test, list(spec.row_columns))
    times = rows[spec.time].to_numpy()
    start = np.nanmin(times, initial=np.inf)
    earlier = past.times[past.times < start]
    last_known = earlier[-1] if len(earlier) else start
    return past.features(rows, rolling_cutoffs(times, last_known, spec.horizon))


def score_test_rows(
    test_set: TestSet,
    files: Mapping[str, Path],
    evaluation: Evaluation,
    opening: Opening,
    openings: int,
    threads: int,
) -> Result:
    table, rows = test_set.table, test_set.rows
    results = {name: _predict(Model.open(x, threads=threads), table) for name, x in files.items()}
    settings, metric = evaluation.settings, evaluation.comparison.metric
    test = {name: figures(rows, result, settings.precision) for name, result in results.items()}
    defined = len(table) > 1 and all(found[metric] is not None for found in test.values())
    comparison = compare(rows, results, metric, settings.confidence) if defined else None
    return Result(
        opening=opening,
        openings=openings,
        target=test_set.target,
        split=test_set.split,
        outcome=evaluation.ruling.outcome,
        metric=metric,
        test=test,
        development={name: evaluation.figures[name] for name in files},
        comparison=comparison,
        cautions=cautions(evaluation, comparison.gains if comparison else {}),
    )


def _predict(model: Model, table: pa.Table) -> OutOfFold:
    decided, *others = (column.to_numpy() for column in model.predict_typed(table).columns)
    rest = np.column_stack(others)[None]
    if model.task.kind == "regression":
        quantiles = rest[..., 2:] if model.task.quantiles else None
        return OutOfFold(decided[None, :, None], interval=rest[..., :2], quantiles=quantiles)
    if model.task.kind == "binary":
        return OutOfFold(rest[..., 1:], flagged=(decided == model.task.classes[1])[None])
    return OutOfFold(rest)
