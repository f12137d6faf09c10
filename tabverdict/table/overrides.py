"""`--set KEY=VALUE` on the command line."""

import csv
from collections.abc import Iterable, Mapping
from typing import Any

from tabverdict.errors import InputError, suggest
from tabverdict.io.documents import check, parse_yaml
from tabverdict.table.schema import ReadOptions

_LISTS = ("names", "missing", "allowed", "parts", "labels", "series", "by")
_VERBATIM = ("read.decimal", "read.sheet", "read.encoding", "read.test_encoding")


def parse_overrides(settings: Iterable[str]) -> dict[str, Any]:
    """Values are YAML. A list may also be written without its brackets."""
    overrides = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals or not key:
            raise InputError(f"--set needs KEY=VALUE, as in read.date_order=dmy, not {setting!r}.")
        if key in _VERBATIM and text != "null":
            value: Any = text.strip("'\"")
        elif key == "target.quantiles" and not text.startswith("["):
            value = parse_yaml(f"[{text}]", f"--set {key}")
        elif key.rpartition(".")[2] in _LISTS and text != "null" and not text.startswith("["):
            value = next(csv.reader([text], skipinitialspace=True))
        else:
            value = parse_yaml(text, f"--set {key}")
        overrides[key] = value
    return overrides


def read_options(stored: ReadOptions, settings: Iterable[str]) -> ReadOptions:
    """`with_settings` for the command line."""
    return with_settings(stored, parse_overrides(settings), "--set")


def with_settings(stored: ReadOptions, settings: Mapping[str, Any], source: str) -> ReadOptions:
    """How to read new rows: as the training table was read, but for what `settings` say.

    The sheet and the encoding belonged to that one file. Replaying an encoding would garble
    UTF-8 without any error.
    """
    content = stored.model_dump(include={"names", "date_order", "decimal", "thousands"})
    if "read.decimal" in settings:
        del content["thousands"]
    known = [f"read.{key}" for key in ReadOptions.model_fields if key != "test_encoding"]
    for key, value in settings.items():
        if key not in known:
            hint = suggest(key, known) or f" Choose from {', '.join(known)}."
            raise InputError(f"{source} {key}: there is no such setting.{hint}")
        content[key.removeprefix("read.")] = value
    return check(ReadOptions, content, f"{source} read")


def assign(content: dict[str, Any], key: str, value: object) -> None:
    """Set a dotted key, making the blocks on its way."""
    *blocks, last = key.split(".")
    for name in blocks:
        content = content.setdefault(name, {})
        if not isinstance(content, dict):
            raise InputError(f"--set {key}: {name} has no keys of its own.")
    content[last] = value
