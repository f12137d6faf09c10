"""The OpenAPI document, generated from a model's schema."""

from tabverdict.runtime.card import Card
from tabverdict.runtime.feeds import input_layout
from tabverdict.runtime.model import Model
from tabverdict.server import answers
from tabverdict.server.connection import READ_SECONDS
from tabverdict.server.versions import Version
from tabverdict.table.column_types import Json

NUMBER, TEXT = {"type": "number"}, {"type": "string"}
REFUSALS = {
    "400": f"Not JSON, nested over {answers.MAX_DEPTH} levels deep, or a bad `explain`.",
    "401": "The bearer token is missing or wrong.",
    "404": "The version asked for is not being served.",
    "408": f"The request took over {READ_SECONDS} s to arrive.",
    "413": (
        f"Over {answers.MAX_BODY_BYTES // 2**20} MiB or {answers.MAX_ROWS:,} rows "
        f"({answers.MAX_EXPLAINED_ROWS:,} with `explain`)."
    ),
    "422": "A single row lacks a column, has an unreadable cell, or lies too far past the history.",
    "501": "Explaining trees needs the extra tabverdict[explain].",
    "503": "The server is busy. Send the request again after `Retry-After` seconds.",
}


def openapi(version: Version, secured: bool) -> Json:
    card = version.model.card
    security: Json = {"security": [{"token": []}]} if secured else {}
    text = {"description": "Prometheus text.", "content": {"text/plain": {"schema": TEXT}}}
    metrics = {"200": text, "401": _response(REFUSALS["401"], _ref("Error"))}
    alive = {"200": _response("The process answers.", _object({"status": TEXT}))}
    status = _object(
        {"ends": TEXT, "scores_until": TEXT, "stale": {"type": "boolean"}, "stale_rows": NUMBER}
    )
    history = _object({}, {"stable": status, "canary": status})
    served = _object(
        {"stable": TEXT, "share": NUMBER, "refused": NUMBER}, {"canary": TEXT, "history": history}
    )
    ready = {"200": _response("A model is loaded and passed its self-check.", served)}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": f"Predict {card.target.column} with {card.name}",
            "version": version.name,
            "description": _decision(version.model),
        },
        "paths": {
            "/predict": {"post": _predict(version) | security},
            "/health": {"get": {"summary": "Liveness", "responses": alive}},
            "/ready": {"get": {"summary": "Readiness, and the versions", "responses": ready}},
            "/metrics": {"get": {"summary": "Metrics", "responses": metrics} | security},
        },
        "components": {
            "schemas": {
                "Row": _row(card),
                "Prediction": _prediction(version.model),
                "Error": _object({"error": TEXT}, {"version": TEXT}),
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def example_row(version: Version) -> Json:
    """For each column, the first value in the card's synthetic rows that is not missing.

    Its time is one that the history can serve.
    """
    card = version.model.card
    row: Json = {}
    for feed, names in input_layout(card.columns).items():
        cells = zip(*card.background.get(feed, []), strict=True)
        for name, values in zip(names, cells, strict=False):
            row.setdefault(name, []).append(next((x for x in values if x not in (None, "")), None))
    if version.history:
        history = version.history.history
        row[history.spec.time] = [history.end]
    example: Json = {}
    for name, column in card.row_columns.items():
        example |= column.handler.raw_cells(name, row.get(name, [None]))
    return example


def _decision(model: Model) -> str:
    if model.task.kind == "binary":
        positive = model.task.classes[1]
        return (
            f"The prediction is {positive!r} when probability_{positive} is at or above the "
            f"threshold, {model.threshold:.6g}."
        )
    if model.task.kind == "multiclass":
        return "The prediction is the most probable label."
    if model.card.coverage is None:
        return "The prediction is a value, with an interval."
    return (
        f"The interval from prediction_low to prediction_high is meant to hold "
        f"{model.card.coverage * 100:.6g}% of the true values."
    )


def _row(card: Card) -> Json:
    part = {"type": ["integer", "string", "null"], "description": "part of a date"}
    parts = {name: part for column in card.row_columns.values() for name in column.parts or []}
    cells = {name: x.handler.json_schema() for name, x in card.row_columns.items() if not x.parts}
    return _object(parts | cells)


def _predict(version: Version) -> Json:
    named = _object({"version": TEXT})
    results = {"type": "array", "items": {"anyOf": [_ref("Prediction"), _ref("Error")]}}
    one = {"allOf": [named, _ref("Prediction")]}
    many = _object(
        {"version": TEXT, "predictions": results}, {"warnings": {"type": "array", "items": TEXT}}
    )
    rows = {"type": "array", "items": _ref("Row"), "maxItems": answers.MAX_ROWS}
    body = {"schema": {"oneOf": [_ref("Row"), rows]}, "example": example_row(version)}
    explain = {"type": "integer", "minimum": 0, "maximum": answers.MAX_REASONS, "default": 0}
    return {
        "summary": "Score one row (an object) or many (an array)",
        "parameters": [
            _query("explain", "How many reasons to give for each row.", explain),
            _query("version", "stable, canary, or the name of either. Default: by share.", TEXT),
        ],
        "requestBody": {"required": True, "content": {"application/json": body}},
        "responses": {
            "200": _response(
                "Scored. In an array, a bad row has an `error`.", {"anyOf": [one, many]}
            )
        }
        | {status: _response(meaning, _ref("Error")) for status, meaning in REFUSALS.items()},
    }


def _prediction(model: Model) -> Json:
    plain = model.column_names()
    decided = {"enum": list(model.task.classes)} if model.task.classes else NUMBER
    explained = {name: NUMBER for name in model.column_names(1) if name not in plain}
    return _object(
        dict.fromkeys(plain, NUMBER) | {"prediction": decided}, explained | {"reason_1": TEXT}
    )


def _object(required: Json, optional: Json | None = None) -> Json:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _query(name: str, description: str, schema: Json) -> Json:
    return {"name": name, "in": "query", "description": description, "schema": schema}


def _response(description: str, schema: Json) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
