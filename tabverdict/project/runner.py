"""Run one stage for DVC, such that what DVC records in dvc.lock is true."""

import importlib.util
import os
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from tabverdict.errors import InputError, suggest
from tabverdict.io.documents import Document, read_yaml
from tabverdict.io.workspace import Workspace
from tabverdict.models.registry import load_learner, model_modules
from tabverdict.project.fingerprint import STAGES, code_hash, hash_name
from tabverdict.project.params import TEMPLATE, Params, read_params
from tabverdict.project.pipeline import require_current, stage_bodies

Settings = TypeVar("Settings", bound=Document)


def load_script(stage: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"stages.{stage}", STAGES / f"{stage}.py")
    assert spec and spec.loader
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    return script


def run_release(workspace: Workspace, reopen: str | None = None, refit: bool = False) -> None:
    """The one stage that a person starts, and never DVC."""
    _shorten_spinning()
    load_script("release").run(workspace, read_params(workspace.params), reopen, refit)


def run_stage(workspace: Workspace, stage: str, model: str | None = None) -> None:
    stages = stage_bodies(read_yaml(TEMPLATE / "dvc.yaml"))
    if stage not in stages:
        raise InputError(f"tabverdict has no stage {stage!r}.{suggest(stage, stages)}")
    if ("${key}" in stages[stage]["cmd"]) != (model in model_modules()):
        models = ", ".join(model_modules())
        raise InputError(f"Only train and calibrate take a model, from: {models}.")

    def declared(kind: str) -> list[str]:
        entries = stages[stage].get(kind, [])
        if model:
            section = load_learner(model).section
            return [x.replace("${key}", model).replace("${item.section}", section) for x in entries]
        return entries

    def declared_params() -> Params:
        """Only these, so that a stage cannot read a setting that DVC does not track for it."""
        params = read_params(workspace.params)
        if stage == "fingerprint":
            return params
        return _only(params, declared("params"))

    require_current(workspace)
    params, inputs = declared_params(), [workspace.root / name for name in declared("deps")]
    text, stamps = workspace.params.read_bytes(), _stamps(inputs)
    _require_fingerprinted(workspace, stage, model)

    _shorten_spinning()
    load_script(stage).run(workspace, params, *filter(None, [model]))

    # DVC hashes dependencies and params after the stage, so an edit in the meantime would
    # be recorded as the source of outputs that never saw it.
    _require_fingerprinted(workspace, stage, model)
    if workspace.params.read_bytes() != text and declared_params() != params:
        raise InputError(f"params.yaml changed while {stage} ran. Run `dvc repro` again.")
    if changed := stamps ^ _stamps(inputs):
        raise InputError(f"{min(changed)[0]} changed while {stage} ran. Run `dvc repro` again.")


def _shorten_spinning() -> None:
    """OpenMP's long spin at each barrier slows training tenfold once anything else is running."""
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")


def _only(settings: Settings, names: list[str]) -> Settings:
    """The named blocks and keys, such as `split` or `verdict.metric`."""
    kept: dict[str, Any] = {}
    for key, value in settings:
        if key in names:
            kept[key] = value
        elif inner := [x.removeprefix(f"{key}.") for x in names if x.startswith(f"{key}.")]:
            kept[key] = _only(value, inner)
    return settings.model_construct(**kept)


def _stamps(paths: list[Path]) -> set[tuple[Path, int, int]]:
    files = [file for path in paths for file in (path, *path.rglob("*"))]
    return {
        (file, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()
    }


def _require_fingerprinted(workspace: Workspace, stage: str, model: str | None) -> None:
    if stage == "fingerprint":
        return
    recorded = workspace.code_hashes / hash_name(stage, model)
    if not recorded.is_file() or recorded.read_text().strip() != code_hash(stage, model):
        raise InputError(f"The code of {stage} changed during the run. Run `dvc repro` again.")
