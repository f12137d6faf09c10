"""Time and peak memory of `init`, each stage of `dvc repro`, `predict` and the Python calls.

    python -m benchmarks.stages [--shapes narrow wide ids text] [--rows 1000 500000]
    python -m benchmarks.stages --project DIR    # rerun a project of your own

A stage's time includes DVC's hashing of its files. Memory is the proportional set size of all
the command's processes together, sampled four times a second.
"""

import argparse
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyarrow.parquet as pq

from benchmarks.prediction import measure
from benchmarks.reading import ENVIRONMENT, TABVERDICT
from benchmarks.tables import SHAPES, make_table

STAGE = re.compile(r"Running stage '(.+)'")
SAMPLE_SECONDS, PYTHON_ROWS = 0.25, 20_000
Column = dict[str, str]


@dataclass
class Usage:
    seconds: float = 0
    memory: int = 0

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.memory / 2**30:.1f} GiB"


def watch(name: str, *command: object, cwd: Path) -> dict[str, Usage]:
    """What a command used, under its name until it announces a stage."""
    usage: dict[str, Usage] = defaultdict(Usage)
    since = time.perf_counter()
    process = psutil.Popen(
        [*map(str, command)],
        cwd=cwd,
        env=ENVIRONMENT | {"PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        text=True,
    )
    finished = threading.Event()

    def sample() -> None:
        while not finished.wait(SAMPLE_SECONDS):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                memory = sum(member.memory_full_info().pss for member in family)
                usage[name].memory = max(usage[name].memory, memory)

    sampler = threading.Thread(target=sample)
    sampler.start()
    for line in process.stdout:
        if stage := STAGE.match(line):
            usage[name].seconds = time.perf_counter() - since
            print(f"  {name}: {usage[name]}", file=sys.stderr)
            name, since = stage[1], time.perf_counter()
    failed = process.wait()
    usage[name].seconds = time.perf_counter() - since
    finished.set()
    sampler.join()
    if failed:
        sys.exit(f"{name} failed")
    return usage


def time_pipeline(project: Path, *options: str) -> Column:
    stages = watch("DVC's start", "dvc", "repro", *options, cwd=project)
    whole = Usage(sum(x.seconds for x in stages.values()), max(x.memory for x in stages.values()))
    verdict = json.loads((project / "reports/metrics.json").read_bytes())["verdict"]
    outcome = "{outcome}, {gain:+.1%} ({gain_low:+.1%} to {gain_high:+.1%})".format(**verdict)
    rows = {name: str(usage) for name, usage in (stages | {"**dvc repro**": whole}).items()}
    return rows | {"verdict": outcome}


def time_python(model_file: Path, table: Path) -> Column:
    import tabverdict

    model = tabverdict.load(model_file)
    frame = next(pq.ParquetFile(table).iter_batches(PYTHON_ROWS)).to_pandas()
    times = measure(model.predict_one, frame.head(100).to_dict("records"), model.predict, frame)
    return {
        f"{model_file.stem}: `predict_one`": f"{times['one']:.0f} us",
        f"{model_file.stem}: `predict`": f"{times['batch']:.1f} us a row",
    }


def write_table(shape: str, rows: int, path: Path) -> None:
    pq.write_table(make_table(shape, rows), path, row_group_size=100_000)


def time_shape(shape: str, rows: int, work: Path) -> Column:
    table, project = work / f"{shape}-{rows}.parquet", work / f"{shape}-{rows}"
    # In a process of its own, whose memory goes back to the machine.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(write_table, (shape, rows, table))
    init = ("init", table, "--target", "label", "--dir", project)
    column = {"init": str(watch("init", *TABVERDICT, *init, cwd=work)["init"])}
    column |= time_pipeline(project)
    predict = ("predict", "models/champion.onnx", table, "-o", work / "scores.parquet")
    column["predict"] = str(watch("predict", *TABVERDICT, *predict, cwd=project)["predict"])
    for model in ("gbt", "mlp", "ndtf"):
        column |= time_python(project / f"models/{model}.onnx", table)
    return column


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--rows", nargs="+", type=int, default=[1_000, 500_000])
    parser.add_argument("--project", type=Path)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the projects here")
    options = parser.parse_args()
    columns = {}
    if options.project:
        columns[options.project.resolve().name] = time_pipeline(options.project, "--force")
    for rows in [] if options.project else options.rows:
        for shape in options.shapes:
            print(name := f"{shape}, {rows:,}", file=sys.stderr)
            with tempfile.TemporaryDirectory() as scratch:
                columns[name] = time_shape(shape, rows, Path(options.keep or scratch).resolve())
    print(f"| {os.cpu_count()} cores | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |")


if __name__ == "__main__":
    main()
