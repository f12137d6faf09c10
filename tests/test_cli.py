"""What holds for every command, on any platform."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tabverdict.cli import main
from tabverdict.cores import BLAS_VARIABLES, usable_cores
from tabverdict.drift import command
from tests.toy_models import make_frame, write_model


@pytest.fixture(autouse=True)
def _model_and_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "model.onnx")
    make_frame(300, seed=1).to_csv("rows.csv", index=False)


def test_a_pipe_whose_code_page_lacks_a_columns_name_gets_it_escaped():
    make_frame(300, seed=1).assign(bonus="奖金").rename(columns={"age": "age年"}).to_csv("rows.csv")
    drift = [sys.executable, "-m", "tabverdict", "drift", "model.onnx", "rows.csv"]
    done = subprocess.run(
        drift, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert (done.returncode, done.stderr) == (1, b"")
    assert rb"age\u5e74" in done.stdout


@pytest.mark.parametrize(
    ("error", "code"), [(KeyError("x"), 70), (ModuleNotFoundError(name="x"), 70), (MemoryError, 2)]
)
def test_a_crash_never_looks_like_a_drift_alert(monkeypatch, capsys, error, code):
    def crash(**_):
        raise error

    monkeypatch.setattr(command, "drift", crash)
    assert main(["drift", "model.onnx", "rows.csv"]) == code
    assert ("Traceback" in capsys.readouterr().err) == (code == 70)


def test_an_output_that_another_program_has_open_loses_neither_version(monkeypatch, capsys):
    def refuse_as_windows_does(source, target):
        raise PermissionError(13, "Access is denied", source)

    Path("scores.csv").write_text("old")
    monkeypatch.setattr(os, "replace", refuse_as_windows_does)
    assert main(["predict", "model.onnx", "rows.csv", "-o", "scores.csv"]) == 2
    (kept,) = Path().glob("*scores.*.*")
    assert Path("scores.csv").read_text() == "old" and len(pd.read_csv(kept)) == 300
    message = capsys.readouterr().err
    assert "another program has it open" in message and kept.name in message


def test_blas_has_one_thread_whether_it_loads_before_the_command_or_during_it():
    script = """
import numpy, threadpoolctl
from tabverdict.cli import main
threadpoolctl.threadpool_limits(4)
main(["predict", "model.onnx", "rows.csv", "-o", "scores.csv"])
import scipy.linalg
print({x["num_threads"] for x in threadpoolctl.threadpool_info() if x["user_api"] == "blas"})
"""
    environment = {name: x for name, x in os.environ.items() if name not in BLAS_VARIABLES}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.splitlines()[-1] == "{1}"


@pytest.mark.skipif(sys.platform != "linux", reason="needs cgroups")
def test_a_containers_cpu_quota_limits_the_cores(monkeypatch):
    Path("cpu.max").write_text("150000 100000\n")
    quota, exists, opened = "/sys/fs/cgroup/cpu.max", os.path.exists, open
    usable_cores()  # Imports joblib while open() is still itself.
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(os.path, "exists", lambda path: path == quota or exists(path))
    with monkeypatch.context() as patch:
        patch.setattr("builtins.open", lambda path: opened("cpu.max" if path == quota else path))
        cores = usable_cores()
    assert cores == 2
