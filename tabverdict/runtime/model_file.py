"""Open a model file, or say what is wrong with it."""

import json
from pathlib import Path

from onnxruntime.capi import onnxruntime_pybind11_state as engine
from pydantic import ValidationError

from tabverdict.errors import InputError
from tabverdict.runtime.card import CARD_KEY, FORMAT, Card, migrate
from tabverdict.runtime.integrity import is_intact, passes_probes
from tabverdict.runtime.session import Scorer, open_session

# onnxruntime's exceptions share no base class. A damaged name raises UnicodeDecodeError.
LOAD_ERRORS = (
    engine.Fail,
    engine.InvalidArgument,
    engine.InvalidGraph,
    engine.InvalidProtobuf,
    engine.NotImplemented,
    engine.RuntimeException,
    RuntimeError,
    ValueError,
)
COPY_AGAIN = "Copy it again from the project's models or releases folder."


def open_model_file(path: Path, threads: int) -> tuple[Card, Scorer, dict[str, str]]:
    """The card, the graph ready to run, and all of the file's metadata."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a model, such as models/champion.onnx.")
    content = path.read_bytes()
    if not is_intact(content):
        raise InputError(f"{path} is damaged or was edited: its checksum is wrong. {COPY_AGAIN}")
    try:
        session = open_session(content, 1)
        metadata = session.get_modelmeta().custom_metadata_map
        card = _read_card(path, metadata)
        scorer = Scorer(session, card.columns, threads)
        sound = card.probes is None or passes_probes(scorer, card.probes)
    except InputError:
        raise
    except LOAD_ERRORS as error:
        raise InputError(
            f"{path} is not a model file, is damaged, or needs a newer onnxruntime. {COPY_AGAIN}"
        ) from error
    if not sound:
        raise InputError(
            f"{path} failed its self-check: its probe rows no longer get their recorded scores. "
            f"{COPY_AGAIN}"
        )
    return card, scorer, metadata


def _read_card(path: Path, metadata: dict[str, str]) -> Card:
    if CARD_KEY not in metadata:
        raise InputError(f"{path} is an ONNX file, but not one that tabverdict wrote.")
    content = json.loads(metadata[CARD_KEY])
    newer = f"{path} was written by a newer tabverdict"
    try:
        if (version := content["format"]) > FORMAT:
            raise InputError(
                f"{newer}: it has format {version}, and this one reads up to format {FORMAT}. "
                "Upgrade tabverdict."
            )
        migrate(content)
        return Card.model_validate(content)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError("The card has no known shape.") from error
    except ValidationError as error:
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] in ("extra_forbidden", "literal_error"):
                raise InputError(
                    f"{newer}: this one cannot read its {key!r}. Upgrade tabverdict."
                ) from None
            if key.endswith(".zone") and problem["type"] == "value_error":
                raise InputError(
                    f"{path} uses the time zone {problem['input']!r}, which this machine does not "
                    "have. Run `pip install --upgrade tzdata`."
                ) from None
        raise
