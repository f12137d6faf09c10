"""Run a whole `dvc repro` on two Ray nodes of this machine, and again while one is killed.

    python -m benchmarks.cluster [--lose training starting tasks]

The folds' fits are tasks and the final fits are data-parallel. A run that loses a node must
finish, or stop with a short error and then finish on the other node, with the same model files.
"""

import argparse
import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from tests.projects import ENVIRONMENT, make_table, start_project, workspace
from tests.stages import contents
from tests.training.ray.loopback_cluster import Nodes, two_nodes

SETTINGS = {
    "roster": "{gbt: {section: gbt}, mlp: {section: mlp}}",
    "mlp.batch_size": 256,
    "mlp.input_dropout": 0,
    "compute.engine": "ray",
    "compute.workers": 2,
    # Of 960 development rows, a fold trains on 480.
    "compute.shard_from_rows": 700,
}
# A worker's title, and a library that it has loaded by then.
MOMENTS = {
    "training": ("ray::RayTrainWorker", "onnxruntime"),
    "starting": ("ray::RayTrainWorker", ""),
    "tasks": ("ray::_open", ""),
}
PATIENCE_SECONDS = 3600


def has_come(moment: str, nodes: Nodes) -> bool:
    """Whether the second node runs such a worker."""
    title, library = MOMENTS[moment]
    children = psutil.Process(nodes.process.pid).children()
    with contextlib.suppress(psutil.Error):
        second = max((x for x in children if x.name() == "raylet"), key=psutil.Process.create_time)
        for worker in second.children(recursive=True):
            if " ".join(worker.cmdline()).startswith(title):
                return any(library in mapped.path for mapped in worker.memory_maps())
    return False


def repro(project: Path, nodes: Nodes, label: str, lose: str | None = None) -> int:
    started, log = time.monotonic(), project.with_suffix(".log")
    environment = os.environ | ENVIRONMENT | {"RAY_ADDRESS": nodes.address}
    with log.open("w") as file:
        dvc = subprocess.Popen(
            ["dvc", "repro"], cwd=project, env=environment, stdout=file, stderr=file
        )
    if lose:
        while not has_come(lose, nodes):
            assert dvc.poll() is None, f"The run ended before that moment:\n{log.read_text()}"
            time.sleep(0.2)
        nodes.kill_second()
    code, said = dvc.wait(PATIENCE_SECONDS), log.read_text()
    ending = [line for line in said.splitlines() if line.startswith("tabverdict: ")]
    print(
        f"| {label} | {time.monotonic() - started:.0f} s | {' '.join(ending) or 'done'} |",
        flush=True,
    )
    assert "Traceback" not in said and bool(code) == bool(ending), said
    assert not list(project.rglob("*.partial"))
    return code


def results(project: Path, lose: str | None) -> dict[str, bytes]:
    """The model files and metrics of a new project, run on a new cluster."""
    start_project(project, make_table("binary"), settings=SETTINGS)
    with two_nodes(cpus=2) as nodes:
        if repro(project, nodes, f"one lost: {lose}" if lose else "two nodes", lose):
            assert lose and repro(project, nodes, "again, on one node") == 0
    return contents(project / "models") | {"metrics": (project / workspace.metrics).read_bytes()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lose", nargs="+", choices=MOMENTS, default=list(MOMENTS))
    moments = parser.parse_args().lose
    with tempfile.TemporaryDirectory() as scratch:
        expected = results(Path(scratch, "whole"), None)
        for moment in moments:
            assert results(Path(scratch, moment), moment) == expected
    print("Every run ended with the same model files and metrics.")


if __name__ == "__main__":
    main()
