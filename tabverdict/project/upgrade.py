"""`tabverdict upgrade`: bring a project up to this version, and keep what its user wrote."""

from collections.abc import Iterator
from typing import Any

from tabverdict.io.documents import check, read_yaml, refuse_newer, yaml_text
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
from tabverdict.project.runner import load_script
from tabverdict.project.scaffold import scaffold
from tabverdict.split.settings import SplitSettings


def upgrade(workspace: Workspace) -> None:
    """Every file is read before any is written. One that needs nothing is not touched."""
    params, pipeline = (read_yaml(x, comments=True) for x in (workspace.params, workspace.pipeline))
    refuse_newer(params.get("format"), FORMAT, workspace.params)
    is_format_1 = params.get("format", 1) == 1
    edits = [
        (workspace.pipeline, pipeline, list(_upgrade_pipeline(pipeline))),
        (workspace.params, params, list(_upgrade_params(params))),
    ]
    script, notes = load_script("upgrade"), []
    if is_format_1:
        split = check(SplitSettings, dict(params["split"]), workspace.params, "split")
        notes += script.record_sides(workspace, split)
    for path, content, changes in edits:
        if changes:
            write_text(path, yaml_text(content))
            notes.append("\n  ".join([f"{path}:", *changes]))
    if is_format_1:
        with scaffold(workspace.root) as project:
            project.add_lines(".dvcignore", (TEMPLATE / "dvcignore").read_text().splitlines())
        notes += script.hand_to_dvc(workspace)
    if notes:
        print(*notes, "Review the changes with `git diff`, run `dvc repro`, and commit.", sep="\n")
    else:
        print("The project is up to date.")


def _upgrade_params(params: Any) -> Iterator[str]:
    """`dvc exp run -S` accepts only the settings that the file lists."""
    template: Any = read_yaml(TEMPLATE / "params.yaml", comments=True)
    if params.get("format", 1) == 1:
        params.pop("format", None)
        # `seed` drew the test rows too.
        template["split"]["seed"] = params.get("seed", template["seed"])
        if (comment := params.ca.items.get("seed", [None] * 3)[2]) is not None:
            said = template.ca.items["seed"][2].value.strip()
            comment.value = comment.value.replace("# decides the split and all training", said)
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
        if "fingerprint" in stages:
            # Cached, so that `dvc pull` leaves the later stages up to date.
            outs = stages["fingerprint"].get("outs") or []
            outs[:] = [entry_name(x) if entry_name(x) == "work/code" else x for x in outs]
        yield f"set the format to {FORMAT}"
        yield "our stages run `python -P`, so that no file of yours can shadow a library"
    for name, kind, entry in list(missing_entries(pipeline)):
        stages[name][kind] = stages[name].get(kind) or []
        stages[name][kind].append(entry)
        yield f"added {entry_name(entry)} to the {kind} of {name}"
