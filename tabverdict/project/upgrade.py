"""`tabverdict upgrade`: bring a project up to this version, and keep what its user wrote."""

from collections.abc import Iterator
from typing import Any

from tabverdict.io.documents import read_yaml, refuse_newer, yaml_text
from tabverdict.io.files import write_text
from tabverdict.io.workspace import Workspace
from tabverdict.project.params import FORMAT, TEMPLATE, missing_settings
from tabverdict.project.pipeline import (
    FORMAT_KEY,
    entry_name,
    missing_entries,
    pipeline_format,
    stage_bodies,
)


def upgrade(workspace: Workspace) -> None:
    """Every file is read before any is written. One that needs nothing is not touched."""
    params, pipeline = (read_yaml(x, comments=True) for x in (workspace.params, workspace.pipeline))
    refuse_newer(params.get("format"), FORMAT, workspace.params)
    edits = [
        (workspace.pipeline, pipeline, list(_upgrade_pipeline(pipeline))),
        (workspace.params, params, list(_upgrade_params(params))),
    ]
    for path, content, changes in edits:
        if changes:
            write_text(path, yaml_text(content))
            print(f"{path}:", *changes, sep="\n  ")
    if any(changes for *_, changes in edits):
        print("Review the changes with `git diff`, run `dvc repro`, and commit.")
    else:
        print("The project is up to date.")


def _upgrade_params(params: Any) -> Iterator[str]:
    """`dvc exp run -S` accepts only the settings that the file lists."""
    template = read_yaml(TEMPLATE / "params.yaml", comments=True)
    if params.get("format") == 1:
        del params["format"]
    for name, block, key, defaults in missing_settings(params, template):
        comment = defaults.ca.items.get(key, [None] * 3)[2]
        # Never last in its block, where it would come after the next block's heading comment.
        position = max(min(list(defaults).index(key), len(block) - 1), 0)
        block.insert(position, key, defaults[key], comment and comment.value.partition("\n")[0])
        yield f"added {name}"


def _upgrade_pipeline(pipeline: Any) -> Iterator[str]:
    stages = stage_bodies(pipeline)
    if pipeline_format(pipeline, "dvc.yaml") == 1:
        pipeline.insert(0, "vars", [*pipeline.get("vars", []), {FORMAT_KEY: FORMAT}])
        for stage in stages.values():
            if isinstance(command := stage.get("cmd"), str):
                stage["cmd"] = command.replace("python -m tabverdict", "python -P -m tabverdict")
        yield f"set the format to {FORMAT}"
        yield "our stages run `python -P`, so that no file of yours can shadow a library"
    for name, kind, entry in list(missing_entries(pipeline)):
        stages[name][kind] = stages[name].get(kind) or []
        stages[name][kind].append(entry)
        yield f"added {entry_name(entry)} to the {kind} of {name}"
