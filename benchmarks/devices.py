"""Train the networks on the CPU and on CUDA, and compare time, loss and the files' scores.

    python -m benchmarks.devices [--rows 50000 500000]

Dropout draws differ between devices, so a second seed on the CPU shows what chance alone does.
Stages run without DVC, each in a fresh process as under `dvc repro`.
"""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import tabverdict
from benchmarks.tables import make_table
from tabverdict.io.files import write_json
from tabverdict.io.workspace import Workspace
from tabverdict.models.records import ModelRecord, Timing
from tabverdict.project.params import TEMPLATE, default_params

NEW_ROWS = 20_000
RUNS = {"cpu": {"device": "cpu"}, "cpu, seed 1": {"device": "cpu", "seed": 1}, "auto": {}}
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def stages(settings: dict, *commands: str) -> None:
    write_json(Workspace().params, default_params(settings).model_dump(mode="json"))
    for command in commands:
        call = [sys.executable, "-m", "tabverdict", "stage", *command.split()]
        subprocess.run(call, env=ENVIRONMENT, stdout=sys.stderr, check=True)


def lay_project(table: pa.Table) -> None:
    shutil.copy(TEMPLATE / "dvc.yaml", Workspace().pipeline)
    columns = {name: {"type": "number"} for name in table.column_names} | {
        "customer": {"type": "category"},
        "label": {"type": "boolean", "role": "target"},
    }
    target = {"column": "label", "task": "binary", "labels": [False, True], "positive": True}
    files = {"table": "table.parquet"}
    write_json(Workspace().schema, {"files": files, "target": target, "columns": columns})
    pq.write_table(table, Workspace().data / files["table"])
    stages({}, "fingerprint", "validate", "split", "audit", "features")


def compare(rows: int) -> None:
    table = make_table("ids", rows + NEW_ROWS)
    new = table[rows:].to_pandas()
    lay_project(table[:rows])
    for model in ("mlp", "ndtf"):
        first = None
        for name, settings in RUNS.items():
            for folder in (Workspace().work.trained, Workspace().work.calibrated):
                shutil.rmtree(folder, ignore_errors=True)
            stages(settings, f"train {model}", f"calibrate {model}")
            seconds = Timing.load(Workspace().work.timings / f"{model}.json").seconds
            record = ModelRecord.load(Workspace().work.trained / model)
            scores = tabverdict.load(Workspace().model_file(model)).predict(new)
            chance = scores.filter(like="probability_").to_numpy()[:, 1]
            first = chance if first is None else first
            loss = -np.log(np.where(new["label"], chance, 1 - chance)).mean()
            print(
                f"| {rows:,} | {model} | {name} ({record.recipe['device']}) | {seconds:.1f} s "
                f"| {loss:.4f} | {np.abs(chance - first).mean():.4f} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[50_000, 500_000])
    print("| Rows | Model | Device | Training | Log loss, new rows | Mean distance from cpu |")
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(Path(scratch)):
            compare(rows)


if __name__ == "__main__":
    main()
