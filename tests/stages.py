"""Run the pipeline's stages in this process and folder, which spares DVC and the imports."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from tabverdict.io.files import write_json
from tabverdict.project.params import default_params
from tabverdict.project.runner import load_script
from tests.projects import QUICK, workspace

STAGES = (
    *("validate", "split", "audit", "features", "train", "calibrate"),
    *("blend", "anchors", "profile", "evaluate", "report"),
)


def roster(*names):
    return {name: {"section": "model" if name == "ndtf" else name} for name in ("gbt", *names)}


def _column(cells):
    if isinstance(cells.iloc[0], np.ndarray):
        return {"type": "vector", "size": len(cells.iloc[0])}
    kinds = {"b": "boolean", "M": "time", "f": "number", "i": "number"}
    return {"type": kinds.get(cells.dtype.kind, "category")}


def lay_table(table, task="binary", declared=None, **keys):
    """Write data/. `y` is the target, and `declared` adds to what each column's dtype says."""
    table = pd.DataFrame(table)
    columns = {name: _column(table[name]) | (declared or {}).get(name, {}) for name in table}
    target = {"column": "y", "task": task}
    if task != "regression":
        target["labels"] = sorted(set(table["y"].dropna().tolist()))
        target["positive"] = target["labels"][1] if task == "binary" else None
    columns["y"] = {"type": "number" if task == "regression" else "category", "role": "target"}
    schema = {"files": {"table": "table.parquet"}, "target": target, "columns": columns, **keys}
    write_json(workspace.schema, schema)
    table.to_parquet(workspace.data / "table.parquet")


def run_script(stage, params, *model):
    load_script(stage).run(workspace, params, *model)


def run_stages(first="validate", last="report", settings=None):
    params = default_params(QUICK | (settings or {}))
    folders = {
        "features": workspace.work.features,
        "train": workspace.work.trained,
        "calibrate": workspace.work.calibrated,
        "blend": workspace.work.blend,
        "anchors": workspace.work.anchors,
    }
    for stage in STAGES[STAGES.index(first) : STAGES.index(last) + 1]:
        if stage in folders:  # DVC removes a stage's outputs before it runs.
            shutil.rmtree(folders[stage], ignore_errors=True)
        for model in [[name] for name in params.roster] if stage in STAGES[4:6] else [[]]:
            run_script(stage, params, *model)
    return params


def contents(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
