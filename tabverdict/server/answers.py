"""Turn a request's body into its answer, within the server's limits."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import numpy as np
from pydantic_core import from_json

from tabverdict.errors import InputError
from tabverdict.runtime.feeds import Feeds
from tabverdict.runtime.input_check import InputCheck
from tabverdict.server.history_file import LoadedHistory
from tabverdict.server.versions import Version

MAX_BODY_BYTES = 8 * 2**20
MAX_ROWS = 10_000
MAX_EXPLAINED_ROWS = 1_000
MAX_REASONS = 1_000
MAX_DEPTH = 8


class Refusal(Exception):
    """The whole request is turned down. The message goes to the caller, never to the log."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Answer:
    content: dict[str, Any]
    bad_rows: int = 0


def answer(version: Version, body: bytes, explain: int) -> Answer:
    """An object is one row, and an array is many."""
    content = _parse(body, MAX_EXPLAINED_ROWS if explain else MAX_ROWS)
    rows = content if isinstance(content, list) else [content]
    results, warnings = _score(version, rows, explain)
    if isinstance(content, list):
        bad_rows = sum("error" in result for result in results)
        notes = {"warnings": warnings} if warnings else {}
        return Answer({"version": version.name, "predictions": results, **notes}, bad_rows)
    if "error" in results[0]:
        raise Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, results[0]["error"])
    return Answer({"version": version.name} | results[0])


def _parse(body: bytes, most_rows: int) -> object:
    try:
        content = from_json(body, cache_strings="keys")
    except ValueError as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The body is not valid JSON: {error}.") from None
    if isinstance(content, list) and len(content) > most_rows:
        message = f"{len(content):,} rows are over the limit of {most_rows:,} for this request."
        raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
    if body.count(b"{") + body.count(b"[") > MAX_DEPTH and _is_too_deep(content):
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The body is nested over {MAX_DEPTH} levels deep.")
    return content


def _is_too_deep(content: Any) -> bool:
    level = [content] if isinstance(content, dict | list) else []
    for _ in range(MAX_DEPTH):
        members = (part.values() if isinstance(part, dict) else part for part in level)
        level = [part for parts in members for part in parts if type(part) in (dict, list)]
    return bool(level)


def _with_history(read: Feeds, loaded: LoadedHistory) -> tuple[Feeds | None, dict[int, str]]:
    """The graph's inputs for the rows that can be scored, and why each other row cannot."""
    history = loaded.history
    times = history.times(read)
    refused = history.refused(times)
    if not len(refused):
        return history.complete_feeds(read), {}
    loaded.stale_rows += int((times[refused] > history.end).sum())
    refusals = {at: f"The row {history.refusal(times[at])}" for at in refused.tolist()}
    kept = {feed: np.delete(cells, refused, axis=0) for feed, cells in read.items()}
    return history.complete_feeds(kept) if len(refused) < len(times) else None, refusals


def _score(
    version: Version, rows: list[Any], explain: int
) -> tuple[list[dict[str, Any]], list[str]]:
    model = version.model
    check = InputCheck(model.card)
    readable, errors = [], {}
    for position, row in enumerate(rows):
        try:
            if not isinstance(row, dict):
                raise InputError("A row must be a JSON object with a key for each column.")
            readable.append(model.json_rows.read(row))
        except InputError as error:
            errors[position] = {"error": str(error)}
    records: list[dict[str, Any]] = []
    feeds = model.rows.pack(readable) if readable else None
    if feeds and version.history:
        positions = [position for position in range(len(rows)) if position not in errors]
        feeds, refusals = _with_history(feeds, version.history)
        errors |= {positions[at]: {"error": message} for at, message in refusals.items()}
    if feeds:
        records, unknown = model.records(feeds, explain)
        version.usage.add(feeds, records, unknown)
        if len(records) > 1:  # One row is never warned of, and counting it would slow it down.
            check.add(feeds, unknown)
    scored = iter(records)
    return [errors.get(position) or next(scored) for position in range(len(rows))], check.warnings()
