"""Hold a sample of new rows against a model's reference, and decide what to do."""

import numpy as np
import pyarrow as pa

from tabverdict.drift.column_drift import ColumnCheck
from tabverdict.drift.findings import ADVICE, Alert, DriftReport
from tabverdict.drift.sampling import Sample
from tabverdict.drift.score_drift import compare_performance, compare_scores
from tabverdict.drift.significance import ShareTest
from tabverdict.errors import InputError, suggest
from tabverdict.runtime.feeds import NUMBERS, input_layout
from tabverdict.runtime.integrity import stored_feeds
from tabverdict.runtime.model import Model

SEED = 0


def assess(model: Model, sample: Sample, model_name: str, table_name: str) -> DriftReport:
    card, reference = model.card, model.card.reference
    if reference is None:
        raise InputError(
            f"{model_name} holds no drift reference. Use a file that the pipeline wrote."
        )
    test = ShareTest.of(reference)
    predictions, unknown = model.score_and_count_unknown(sample.typed)

    alerts = _schema_alerts(sample)
    # Cells that are absent or unreadable count as missing, which would repeat their alert.
    explained = {alert.column for alert in alerts}
    columns = []
    for name in sorted(card.columns, key=lambda name: -card.reliance[name]):
        check = ColumnCheck(name, card, reference, test)
        drift, found = check.run(sample.typed, unknown.get(name))
        columns.append(drift)
        alerts += [x for x in found if x.code != "missing" or name not in explained]

    score, found = compare_scores(model.task, reference, predictions, test)
    time_proxies = [
        name
        for name, column in card.columns.items()
        if column.type in ("time", "number") and reference.columns[name].histogram is None
    ]
    if found and time_proxies:
        # A batch covers a few days where training covered many. That alone is not drift.
        redated = _with_training_dates(model, sample.typed, time_proxies)
        undated, _ = model.score_and_count_unknown(redated)
        found = found if compare_scores(model.task, reference, undated, test)[1] else []
    alerts += found

    performance = None
    if sample.labelled is not None:
        target = sample.labelled[card.target.column].to_numpy()
        predicted, _ = model.score_and_count_unknown(sample.labelled)
        performance, found = compare_performance(model.task, reference, predicted, target)
        alerts += found

    action = next((action for action in ADVICE if any(x.action == action for x in alerts)), None)
    if action == "mend the feed":
        # Scores and losses on broken rows say nothing about the model.
        alerts = [x if x.column else x.model_copy(update={"action": action}) for x in alerts]
    return DriftReport(
        model=model_name,
        table=table_name,
        rows=sample.rows,
        rows_compared=len(sample.typed),
        reference_rows=reference.rows,
        action=action,
        advice=ADVICE[action] if action else None,
        alerts=alerts,
        unused_columns=sample.unused,
        columns=columns,
        score=score,
        performance=performance,
    )


def _schema_alerts(sample: Sample) -> list[Alert]:
    alerts = []
    for name in sample.absent:
        message = f"The table has no column {name!r}.{suggest(name, sample.unused)}"
        alerts.append(Alert(code="absent", column=name, message=message, action="mend the feed"))
    for error in sample.errors:
        row, cell = error.examples[0]
        message = (
            f"{error.column!r} cannot be read in {error.count:,} of {sample.rows:,} rows, "
            f"first {cell} in row {row}: {error.problem}."
        )
        alerts.append(
            Alert(code="unreadable", column=error.column, message=message, action="mend the feed")
        )
    return alerts


def _with_training_dates(model: Model, typed: pa.Table, time_proxies: list[str]) -> pa.Table:
    numbers = stored_feeds(model.card.background)[NUMBERS]
    drawn = np.random.default_rng(SEED).integers(len(numbers), size=len(typed))
    for position, name in enumerate(input_layout(model.card.columns)[NUMBERS]):
        if name in time_proxies:
            index = typed.column_names.index(name)
            typed = typed.set_column(index, name, pa.array(numbers[drawn, position]))
    return typed
