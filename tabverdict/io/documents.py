"""Read the YAML files that users edit into checked, frozen objects."""

import io
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tabverdict.errors import InputError

MAX_ERRORS_SHOWN = 10


class Document(BaseModel):
    """Unknown keys are errors, because a misspelt setting must never pass silently."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @classmethod
    def load(cls, path: Path, /) -> Self:
        """From JSON that a stage wrote. What users edit goes through `check`."""
        return cls.model_validate_json(path.read_bytes())


AnyDocument = TypeVar("AnyDocument", bound=Document)


def parse_yaml(text: str | bytes, source: object, comments: bool = False) -> Any:
    """YAML 1.2, as DVC writes it: PyYAML would read `1e-05` as text and `NO` as false."""
    try:
        return (_round_trip() if comments else YAML(typ="safe")).load(text)
    except YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def read_yaml(path: Path, comments: bool = False) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(
            f"{path} is missing. Work in a project's folder, or make one with `tabverdict init`."
        )
    content = parse_yaml(path.read_bytes(), path, comments)
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    return content


def yaml_text(content: object) -> str:
    """The way back for what was read with its comments."""
    _round_trip().dump(content, stream := io.StringIO())
    return stream.getvalue()


def _round_trip() -> YAML:
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 4096, True
    yaml.indent(sequence=4, offset=2)
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def refuse_newer(found: object, known: int, source: object) -> None:
    if isinstance(found, int) and found > known:
        raise InputError(
            f"{source} was written by a newer tabverdict: it has format {found}, and this version "
            f"reads up to {known}. Install the newer version."
        )


def check(kind: type[AnyDocument], content: object, source: object, *block: str) -> AnyDocument:
    """Validate `content`, which lies under the keys `block`, or fail with a line for each error."""
    if isinstance(content, dict) and (version := kind.model_fields.get("format")):
        refuse_newer(content.get("format"), version.default, source)
    try:
        return kind.model_validate(content)
    except ValidationError as failure:
        errors = failure.errors()
    lines = [f"{source} has {len(errors)} errors:" if errors[1:] else f"{source} has an error:"]
    for error in errors[:MAX_ERRORS_SHOWN]:
        key = ".".join(map(str, [*block, *error["loc"]]))
        problem = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            problem = "unknown key; correct its spelling or remove it"
        elif not isinstance(error["input"], dict):
            problem += f" (got {error['input']!r})"
        lines.append(f"  {key}: {problem}" if key else f"  {problem}")
    raise InputError("\n".join(lines))
