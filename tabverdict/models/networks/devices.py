"""Choose between the GPU and the CPU, and fall back to the CPU when the GPU fails."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import torch

from tabverdict.errors import InputError
from tabverdict.models.learner import Fit, Job

PROBE = """
import torch
weights = torch.ones(2, 8, 8, device={device!r}, requires_grad=True)
torch.bmm(weights, weights).sigmoid().sum().backward()
torch.optim.AdamW([weights]).step()
assert weights.isfinite().all().item(), "a training step gave weights that are not finite"
"""
PROBE_SECONDS = 300


@cache
def choose_device(requested: str) -> str:
    # The first optimiser loads much of torch, which workers then inherit.
    torch.optim.AdamW([torch.zeros(1)])
    # Unlike is_available(), device_count() leaves this process able to fork workers.
    if requested == "cpu" or (requested == "auto" and not torch.cuda.device_count()):
        return "cpu"
    fault = probe("cuda") if torch.cuda.device_count() else "torch finds none"
    if not fault:
        return "cuda"
    if requested == "cuda":
        raise InputError(f"params.yaml: device is cuda, but no GPU works: {fault}. Set it to auto.")
    print(f"Training on the CPU, since the GPU failed a trial step: {fault}.", file=sys.stderr)
    return "cpu"


def probe(device: str) -> str | None:
    """Why a small training step fails on the device, as on a card that torch has no kernels for.

    It runs in its own process: a driver's fault can be fatal, and CUDA does not survive a fork.
    """
    command = [sys.executable, "-P", "-c", PROBE.format(device=device)]
    try:
        done = subprocess.run(command, capture_output=True, timeout=PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        return f"no answer in {PROBE_SECONDS} seconds"
    if not done.returncode:
        return None
    errors = [x for x in done.stderr.decode(errors="replace").splitlines() if "Error: " in x]
    return errors[-1].rstrip(".") if errors else f"exit status {done.returncode}"


def fit_with_fallback(fit: Callable[[Job[Any]], Fit], job: Job[Any]) -> Fit:
    try:
        return fit(job)
    except RuntimeError as error:  # Lack of memory comes as several of its subclasses.
        # Data-parallel workers cannot start again one by one, and they fail with each other.
        if job.device == "cpu" or (job.shards > 1 and "out of memory" not in str(error)):
            raise
        fault = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
    if not job.cpu_fallback or job.shards > 1:
        raise InputError(
            f"{job.label} failed on the GPU: {fault}. "
            "In params.yaml, lower its batch_size or set device to cpu."
        )
    # Only now has the traceback let go of the failed fit's tensors.
    torch.cuda.empty_cache()
    print(f"{job.label}: starting again on the CPU. The GPU failed: {fault}.", file=sys.stderr)
    return fit(replace(job, device="cpu"))
