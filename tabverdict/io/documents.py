"""Read the YAML files that users edit into checked, frozen objects."""

from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from tabverdict.errors import InputError

MAX_FAULTS_SHOWN = 10


class Document(BaseModel):
    """Unknown keys are errors, because a misspelt setting must never pass silently."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @classmethod
    def load(cls, path: Path, /) -> Self:
        """From JSON that a stage wrote. What users edit goes through `check`."""
        return cls.model_validate_json(path.read_bytes())


AnyDocument = TypeVar("AnyDocument", bound=Document)


def parse_yaml(text: str | bytes, source: object) -> Any:
    """YAML 1.2, as DVC writes it: PyYAML would read `1e-05` as text and `NO` as false."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return YAML(typ="safe").load(text)
    except YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(
            f"{path} is missing. Work in a project's folder, or make one with `tabverdict init`."
        )
    content = parse_yaml(path.read_bytes(), path)
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    return content


def check(kind: type[AnyDocument], content: object, source: object) -> AnyDocument:
    """Validate `content`, or fail with one line for each key at fault."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        lines = [f"{source} needs mending:"]
        for fault in error.errors()[:MAX_FAULTS_SHOWN]:
            key = ".".join(map(str, fault["loc"]))
            problem = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                problem = "unknown key; correct its spelling or remove it"
            elif not isinstance(fault["input"], dict):
                problem += f" (got {fault['input']!r})"
            lines.append(f"  {key}: {problem}" if key else f"  {problem}")
        raise InputError("\n".join(lines)) from None
