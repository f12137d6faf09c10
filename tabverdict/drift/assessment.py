"""Hold a sample of new rows against a model's reference, and decide what to do."""

import numpy as np
import pyarrow as pa

from tabverdict.drift.column_drift import ColumnCheck
from tabverdict.drift.findings import (
    ADVICE,
    NO_DRIFT,
    TITLES,
    UNDECIDED,
    Action,
    Alert,
    Bar,
    Code,
    ColumnDrift,
    DriftReport,
)
from tabverdict.drift.history import follows_level
from tabverdict.drift.periods import time_span
from tabverdict.drift.sampling import Sample
from tabverdict.drift.score_drift import FEWEST_LABELS, compare_performance, compare_scores
from tabverdict.drift.significance import ShareTest
from tabverdict.errors import InputError, suggest
from tabverdict.runtime.card import Card, Reference
from tabverdict.runtime.feeds import NUMBERS, input_layout
from tabverdict.runtime.integrity import stored_feeds
from tabverdict.runtime.model import Model

SEED = 0
BLIND_LIMIT = 1
"""Under a wider limit, a share could go from 25% to 75% unnoticed."""
NAMES_SHOWN = 3


def assess(model: Model, sample: Sample, model_name: str, table_name: str) -> DriftReport:
    card, reference = model.card, model.card.reference
    if reference is None:
        raise InputError(
            f"{model_name} holds no drift reference. Use a file that the pipeline wrote."
        )
    test = ShareTest.of(reference, _span(sample.typed, reference))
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
    # A mean tells the size of a row's series, however far back it reaches.
    features = card.history.features if card.history else {}
    levels = {name for name, feature in features.items() if feature.stat in ("mean", "last")}
    time_proxies = [
        name
        for name, column in card.columns.items()
        if column.type in ("time", "number")
        and reference.columns[name].histogram is None
        and name not in levels
    ]
    excuse = "they moved by less than a tenth of the target's standard deviation"
    if found and follows_level(card) and not alerts:
        found, excuse = [], "they follow each series' level. Only labels can show if that is right"
    if found and time_proxies:
        # A batch covers a few days where training covered many. That alone is not drift.
        redated = _with_training_dates(model, sample.typed, time_proxies)
        undated, _ = model.score_and_count_unknown(redated)
        if not compare_scores(model.task, reference, undated, test)[1]:
            found, excuse = [], "the dates alone explain it. Only labels can show if that is right"
    alerts += found
    # Each of these could hide drift, so none may stand under the words "No drift".
    doubts = []
    if score.distance.exceeded and not found:
        doubts.append(f"The scores' distance is past its limit, and raises no alert: {excuse}.")
    if test.limit(0, reference.rows, len(sample.typed)) > BLIND_LIMIT:
        doubts.append(f"Most changes cannot be told from chance in so few rows ({sample.rows}).")

    performance, unchecked = None, _unchecked_columns(card, columns, explained)
    if sample.labelled is None:
        unchecked.append("Loss and calibration were not checked, as the table has no labels.")
    else:
        target = sample.labelled[card.target.column].to_numpy()
        predicted, _ = model.score_and_count_unknown(sample.labelled)
        span = _span(sample.labelled, reference)
        performance, found = compare_performance(model.task, reference, predicted, target, span)
        alerts += found
        if performance.rows < FEWEST_LABELS:
            doubts.append(
                f"Loss and calibration were not checked: that takes {FEWEST_LABELS} labelled rows, "
                f"and the table has {performance.rows}."
            )

    alerts = _by_urgency(alerts, columns)
    action = alerts[0].action if alerts else None
    if action == "mend the feed":
        # Scores and losses on broken rows say nothing about the model.
        alerts = [x if x.column else x.model_copy(update={"action": action}) for x in alerts]
    return DriftReport(
        model=model_name,
        table=table_name,
        rows=sample.rows,
        rows_compared=len(sample.typed),
        reference_rows=reference.rows,
        headline=_headline(action, alerts) if action else UNDECIDED if doubts else NO_DRIFT,
        action=action,
        advice=ADVICE[action] if action else None,
        alerts=alerts,
        unchecked=doubts + unchecked,
        unused_columns=sample.unused,
        columns=columns,
        score=score,
        performance=performance,
    )


def _span(typed: pa.Table, reference: Reference) -> float:
    """Rows without a time may come from the shortest of periods."""
    known = reference.time in typed.column_names
    return time_span(typed[reference.time].to_numpy()) if known else 0


def _by_urgency(alerts: list[Alert], columns: list[ColumnDrift]) -> list[Alert]:
    """Within an action, columns lead, by how far they moved and how much the model needs them."""
    harm = {
        column.name: column.reliance * (column.distance.value if column.distance else np.pi)
        for column in columns
    }

    def urgency(alert: Alert) -> tuple[int, bool, bool, float]:
        readable = alert.code not in ("absent", "unreadable")
        action = list(ADVICE).index(alert.action)
        return action, readable, alert.column is None, -harm.get(alert.column or "", 0)

    return sorted(alerts, key=urgency)


def _headline(action: Action, alerts: list[Alert]) -> str:
    culprits = [alert.column for alert in alerts if alert.column and alert.action == action]
    where = f" in {_names(list(dict.fromkeys(culprits)))}" if culprits else ""
    return f"Drift{where}: {TITLES.get(action, action)}"


def _names(names: list[str]) -> str:
    listed, rest = ", ".join(map(repr, names[:NAMES_SHOWN])), len(names) - NAMES_SHOWN
    return f"{listed} and {rest} more" if rest > 0 else listed


def _unchecked_columns(
    card: Card, columns: list[ColumnDrift], explained: set[str | None]
) -> list[str]:
    reasons: dict[str, list[str]] = {}
    names = {card.label(name): name for name in card.columns}
    for column in columns:
        if column.distance is None and column.name not in explained:
            if 1 in (column.missing.recorded, column.missing.now):
                reason = "there are none, here or in training"
            elif names[column.name] not in card.row_columns:
                reason = "they follow the lead, the level, or how far back the history goes"
            elif card.columns[column.name].type == "category":
                reason = "new ones are expected, or none was common in training"
            else:
                reason = "dates, and what follows them, are expected to move"
            reasons.setdefault(reason, []).append(column.name)
    return [
        f"The values of {_names(labels)} were not compared: {reason}."
        for reason, labels in reasons.items()
    ]


def _schema_alerts(sample: Sample) -> list[Alert]:
    def alert(code: Code, column: str, message: str, share: float) -> Alert:
        chart = [Bar(label=code, recorded=0, now=share)]
        return Alert(code=code, column=column, message=message, action="mend the feed", chart=chart)

    alerts = []
    for name in sample.absent:
        message = f"The table has no column {name!r}.{suggest(name, sample.unused)}"
        alerts.append(alert("absent", name, message, 1))
    for error in sample.errors:
        row, cell = error.examples[0]
        message = (
            f"{error.column!r} cannot be read in {error.count:,} of {sample.rows:,} rows, "
            f"first {cell} in row {row}: {error.problem}."
        )
        alerts.append(alert("unreadable", error.column, message, error.count / sample.rows))
    return alerts


def _with_training_dates(model: Model, typed: pa.Table, time_proxies: list[str]) -> pa.Table:
    numbers = stored_feeds(model.card.background)[NUMBERS]
    drawn = np.random.default_rng(SEED).integers(len(numbers), size=len(typed))
    for position, name in enumerate(input_layout(model.card.columns)[NUMBERS]):
        if name in time_proxies:
            index = typed.column_names.index(name)
            typed = typed.set_column(index, name, pa.array(numbers[drawn, position]))
    return typed
