"""Run one stage for DVC, such that what DVC records in dvc.lock is true."""

import importlib
import os
from pathlib import Path
from typing import Any

from tabverdict.errors import InputError, suggest
from tabverdict.imports import hidden
from tabverdict.io import workspace
from tabverdict.io.documents import read_yaml
from tabverdict.models.registry import SECTIONS
from tabverdict.project.fingerprint import code_hash, hash_name
from tabverdict.project.params import Params, read_params


def run_stage(stage: str, model: str | None) -> None:
    stages = read_yaml(workspace.PIPELINE)["stages"]
    if stage not in stages:
        raise InputError(f"dvc.yaml has no stage {stage!r}.{suggest(stage, stages)}")
    if ("foreach" in stages[stage]) != (model in SECTIONS):
        raise InputError(f"Only train and calibrate take a model, from: {', '.join(SECTIONS)}.")
    definition = stages[stage].get("do", stages[stage])

    def expand(key: str) -> list[str]:
        name = model or ""
        return [
            entry.replace("${key}", name).replace("${item.section}", SECTIONS.get(name, ""))
            for entry in definition.get(key, [])
        ]

    text = workspace.PARAMS.read_bytes() if workspace.PARAMS.is_file() else b""
    params = _declared(expand("params"))
    dependencies = _stamps(expand("deps"))
    _require_fingerprinted(stage, model)

    # Stages share the cores out themselves, and BLAS's threads would make sums vary with them.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # OpenMP's long spin at each barrier slows training tenfold once anything else is running.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    # Arrow and LightGBM import these if they can, which takes longer than a small table's work.
    with hidden(*(() if stage == "validate" else ("pandas", "sklearn"))):
        script = importlib.import_module(f"tabverdict.stages.{stage}")
        script.run(params, model) if model else script.run(params)

    # DVC hashes dependencies and params after the stage, so an edit in the meantime would
    # be recorded as the source of outputs that never saw it.
    _require_fingerprinted(stage, model)
    if workspace.PARAMS.read_bytes() != text and _declared(expand("params")) != params:
        raise InputError(f"params.yaml changed while {stage} ran. Run `dvc repro` again.")
    if changed := dependencies ^ _stamps(expand("deps")):
        raise InputError(f"{min(changed)[0]} changed while {stage} ran. Run `dvc repro` again.")


def _declared(keys: list[str]) -> Params:
    """Params with only these keys, so that a stage cannot read one that it did not declare."""
    params = read_params(workspace.PARAMS)
    values: dict[str, Any] = {key: getattr(params, key) for key in keys}
    return Params.model_construct(**values)


def _stamps(paths: list[str]) -> set[tuple[Path, int, int]]:
    files = [file for path in map(Path, paths) for file in (path, *path.rglob("*"))]
    return {
        (file, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()
    }


def _require_fingerprinted(stage: str, model: str | None) -> None:
    if stage == "fingerprint":
        return
    recorded = workspace.CODE_HASHES / hash_name(stage, model)
    if not recorded.is_file() or recorded.read_text().strip() != code_hash(stage, model):
        raise InputError(f"The code of {stage} changed during the run. Run `dvc repro` again.")
