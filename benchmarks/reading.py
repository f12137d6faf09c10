"""How long it takes to start a project, to ask for help, and to score a small file.

python -m benchmarks.reading [--rows N] [--columns N] [--model MODEL --table TABLE]

Without a model file, a small project is trained for the purpose. Every command is a fresh
process. `pandas.read_csv` is timed without its import.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

TABVERDICT = (sys.executable, "-m", "tabverdict")
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "DVC_NO_ANALYTICS": "1",
}


def write_table(path: Path, rows: int, columns: int) -> None:
    """An id, a date, a label, and otherwise three numbers to each category."""
    random = np.random.default_rng(0)
    cells = {
        "id": np.arange(rows),
        "day": np.datetime64("2024-01-01") + random.integers(0, 365, rows),
    }
    for i in range(columns - 3):
        if i % 4 == 3:
            levels = pa.array([f"level_{level}" for level in range(10 * i)])
            cells[f"x{i}"] = levels.take(random.integers(0, len(levels), rows))
        else:
            cells[f"x{i}"] = random.normal(size=rows).round(4)
    cells["label"] = np.where(cells["x0"] + random.normal(size=rows) > 1, "yes", "no")
    pyarrow.csv.write_csv(pa.table(cells), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def call(*command: object, cwd: Path) -> None:
    subprocess.run([*map(str, command)], cwd=cwd, env=ENVIRONMENT, capture_output=True, check=True)


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(action: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), cpu_seconds()
    action()
    return time.perf_counter() - wall, cpu_seconds() - cpu


def median(timings: list[tuple[float, float]]) -> tuple[float, float]:
    wall, cpu = map(statistics.median, zip(*timings, strict=True))
    return wall, cpu


def time_starting(work: Path, table: Path, run: int) -> dict[str, tuple[float, float]]:
    project = work / f"project{run}"
    init = (*TABVERDICT, "init", table, "--target", "label", "--dir", project)
    timings = {"pandas.read_csv": timed(lambda: pd.read_csv(table))}
    timings["init"] = timed(lambda: call(*init, cwd=work))
    call(*TABVERDICT, "stage", "fingerprint", cwd=project)
    timings["validate"] = timed(lambda: call(*TABVERDICT, "stage", "validate", cwd=project))
    return timings


def train_small_model(work: Path) -> tuple[Path, Path]:
    table = work / "small.csv"
    write_table(table, 1_000, 20)
    call(*TABVERDICT, "init", table, "--target", "label", "--dir", "small", cwd=work)
    call("dvc", "repro", "calibrate@gbt", cwd=work / "small")
    return work / "small/models/gbt.onnx", table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--table", type=Path)
    options = parser.parse_args()
    if (options.model is None) != (options.table is None):
        parser.error("--model and --table go together")
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        write_table(work / "table.csv", options.rows, options.columns)
        runs = [time_starting(work, work / "table.csv", run) for run in range(options.repeats)]
        results = {name: median([run[name] for run in runs]) for name in runs[0]}
        given = options.model and (options.model.resolve(), options.table.resolve())
        model, small = given or train_small_model(work)
        for name, arguments in {
            "--help": ("--help",),
            "predict, small file": ("predict", model, small, "-o", "out.csv"),
        }.items():
            repeats = range(2 * options.repeats + 1)
            results[name] = median(
                [timed(lambda a=arguments: call(*TABVERDICT, *a, cwd=work)) for _ in repeats]
            )
    print("| Command | Wall s | CPU s |\n|---|---|---|")
    for name, (wall, cpu) in results.items():
        print(f"| {name} | {wall:.2f} | {cpu:.2f} |")
    ratio = (results["init"][0] + results["validate"][0]) / results["pandas.read_csv"][0]
    shape = f"{options.rows:,} rows x {options.columns} columns"
    print(f"\nOn {shape}, init plus validate takes {ratio:.1f}x the time of pandas.read_csv.")


if __name__ == "__main__":
    main()
