"""The GPU here is a mock, so these show what happens around CUDA, and nothing about CUDA."""

import os
import sys

import numpy as np
import pytest
import torch

from tabverdict.errors import InputError
from tabverdict.models.networks import devices, fitting
from tabverdict.models.records import ModelRecord
from tests.projects import run, workspace
from tests.stages import contents, lay_table, roster, run_stages

NO_KERNEL = "raise RuntimeError('CUDA error: no kernel image is available.\\nMore advice.')"


@pytest.fixture
def gpu(monkeypatch):
    """A card that torch can see. Call it with the program that stands for the trial step."""
    devices.choose_device.cache_clear()
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    yield lambda probe: monkeypatch.setattr(devices, "PROBE", probe)
    devices.choose_device.cache_clear()


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    lay_table({"x": (x := rng.normal(size=300)), "y": x + rng.normal(size=300) > 0})
    run_stages(last="features")

    def train(device):
        run_stages("train", "train", {"roster": roster("mlp"), "device": device, "mlp.epochs": 2})
        return ModelRecord.load(workspace.work.trained / "mlp").recipe["device"]

    return train


def test_the_trial_step_passes_on_a_device_that_works():
    assert devices.probe("cpu") is None


@pytest.mark.parametrize(
    ("probe", "fault"),
    [(NO_KERNEL, "no kernel image is available"), ("import os; os._exit(9)", "exit status 9")],
)
def test_a_card_that_fails_the_trial_step_is_passed_over(gpu, capsys, probe, fault):
    gpu(probe)
    assert devices.choose_device("auto") == "cpu"
    assert fault in capsys.readouterr().err
    with pytest.raises(InputError, match=f"device is cuda.*{fault}. Set it to auto"):
        devices.choose_device("cuda")


def test_a_fit_that_runs_out_of_gpu_memory_is_done_on_the_cpu(gpu, train, monkeypatch):
    def fit_on_a_full_card(job, body, fit=fitting.fit_network):
        if job.device == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB.")
        return fit(job, body)

    assert train("cpu") == "cpu"
    expected = contents(workspace.work.trained)
    gpu("")
    monkeypatch.setattr(fitting, "fit_network", fit_on_a_full_card)
    assert train("auto") == "cpu"
    assert contents(workspace.work.trained) == expected
    with pytest.raises(InputError, match=r"on the GPU: CUDA out of memory\. In params\.yaml"):
        train("cuda")


def test_a_fit_on_the_gpu_is_recorded_as_such(gpu, train, monkeypatch):
    as_tensor = torch.as_tensor
    gpu("")
    monkeypatch.setattr(torch.nn.Module, "to", lambda network, _: network)
    monkeypatch.setattr(torch, "as_tensor", lambda x, device=None, **more: as_tensor(x, **more))
    assert train("auto") == "cuda"


def test_torch_loads_with_no_need_of_a_compiler_and_numba_with_no_folder_for_its_cache(monkeypatch):
    script = """
import os, sys
from tabverdict.models.networks import ndtf
assert "torch" not in sys.modules and os.environ["TORCH_DISABLE_NATIVE_JIT"] == "1"
from tabverdict.models.networks.neural_trees import hard_kernel, soft_kernel
"""
    monkeypatch.delenv("TORCH_DISABLE_NATIVE_JIT")
    # Root can write anywhere, so numba is left with only a folder that cannot exist.
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": f"{os.devnull}/cache",
    }
    assert run(sys.executable, "-c", script, cwd=".", environment=nowhere).stderr == ""
