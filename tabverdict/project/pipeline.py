"""dvc.yaml: our stages as the template defines them, and a project's copy of them."""

from collections.abc import Iterator
from typing import Any

from tabverdict.errors import InputError
from tabverdict.io.documents import read_yaml, refuse_newer
from tabverdict.io.workspace import Workspace
from tabverdict.project.params import FORMAT, NEEDS_UPGRADE, TEMPLATE

FORMAT_KEY = "pipeline_format"
"""Under `vars`, since DVC allows no key of our own at the top."""


def stage_bodies(pipeline: dict[str, Any]) -> dict[str, Any]:
    return {name: stage.get("do", stage) for name, stage in pipeline.get("stages", {}).items()}


def pipeline_format(pipeline: dict[str, Any], source: object) -> int:
    blocks = [block for block in pipeline.get("vars", []) if isinstance(block, dict)]
    found = next((block[FORMAT_KEY] for block in blocks if FORMAT_KEY in block), 1)
    refuse_newer(found, FORMAT, source)
    return int(found)


def missing_entries(pipeline: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """What our stages lack of the template's lists: the stage, the list and the entry."""
    ours, theirs = stage_bodies(read_yaml(TEMPLATE / "dvc.yaml")), stage_bodies(pipeline)
    for name in filter(theirs.__contains__, ours):
        for kind in ("deps", "params", "outs", "metrics"):
            present = set(map(entry_name, theirs[name].get(kind) or []))
            for entry in ours[name].get(kind, []):
                if entry_name(entry) not in present:
                    yield name, kind, entry


def entry_name(entry: str | dict[str, Any]) -> str:
    return entry if isinstance(entry, str) else next(iter(entry))


def require_current(workspace: Workspace) -> None:
    """DVC would skip a stage that no longer declares all that it reads."""
    pipeline = read_yaml(workspace.pipeline)
    if pipeline_format(pipeline, workspace.pipeline) < FORMAT:
        raise InputError(NEEDS_UPGRADE)
    for stage, kind, entry in missing_entries(pipeline):
        raise InputError(
            f"{workspace.pipeline}: the {kind} of {stage} lack {entry_name(entry)}. "
            "Run `tabverdict upgrade` to put that back."
        )
