"""Run one piece of work on a group of Ray Train workers."""

import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

import ray
from ray import train
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from tabverdict.errors import InputError
from tabverdict.models.networks import TORCH_VARIABLES
from tabverdict.training.ray.cluster import LOST_WORKER, short_errors, shortened
from tabverdict.training.ray.remote_call import RemoteCall, Result

Library = Literal["lightgbm", "torch"]


class _Results:
    """Runs as a Ray actor, since Ray Train does not hand back what its workers return."""

    def __init__(self) -> None:
        self._by_rank: dict[int, Any] = {}

    def put(self, rank: int, result: Any) -> None:
        self._by_rank[rank] = result

    def get(self) -> list[Any]:
        return [result for _, result in sorted(self._by_rank.items())]


def run_on_group(
    work: RemoteCall[Result], library: Library, workers: int, threads: int, gpu: bool
) -> list[Result]:
    """What `work(rank, library's options)` returns on each worker. If one is lost, all fail."""
    results: Any = ray.remote(num_cpus=0)(_Results).remote()
    with tempfile.TemporaryDirectory() as notes, short_errors(), _interruptible():
        trainer = DataParallelTrainer(
            partial(_join, work, library, results),
            backend_config=_backend(library),
            scaling_config=ScalingConfig(
                num_workers=workers,
                use_gpu=gpu,
                resources_per_worker={"CPU": threads},
                # Shards packed on one node would need as much of its memory as the whole fit.
                placement_strategy="SPREAD",
            ),
            run_config=RunConfig(  # type: ignore[arg-type]  # Ray annotates the older class.
                storage_path=notes,
                # Its workers import torch before any code of ours.
                worker_runtime_env={"env_vars": TORCH_VARIABLES},
                # By default, Ray Train tries for ever to start workers on a busy cluster.
                failure_config=FailureConfig(controller_failure_limit=0),
            ),
        )
        try:
            trainer.fit()
        except train.WorkerGroupError as error:
            raise _cause(error) from None
        except train.ControllerError as error:
            reason = str(error.controller_failure).strip().partition("\n")[0]
            raise InputError(
                f"Ray Train could not start {workers} workers of {threads} CPUs: {reason} "
                "A node may be lost or busy. Check with `ray status` and run the command again, "
                "or lower compute.workers."
            ) from None
        return ray.get(results.get.remote())


def _backend(library: Library) -> Any:
    if library == "lightgbm":
        from ray.train.lightgbm import LightGBMConfig

        return LightGBMConfig()
    from ray.train.torch import TorchConfig

    # NCCL cannot add up sparse gradients.
    return TorchConfig(backend="gloo")


def _join(work: RemoteCall[Any], library: Library, results: Any) -> None:
    rank, options = train.get_context().get_world_rank(), {}
    if library == "lightgbm":
        from ray.train.lightgbm import get_network_params

        options = get_network_params()
    ray.get(results.put.remote(rank, work(rank, options)))


def _cause(error: train.WorkerGroupError) -> BaseException:
    """When one worker fails, the others fail too, on their broken connections to it."""
    causes = [
        shortened(getattr(failure, "health_check_failure", failure))
        for failure in error.worker_failures.values()
    ]
    if known := [cause for cause in causes if isinstance(cause, InputError)]:
        return known[0]
    broken = any(sign in str(error) for sign in ("Socket recv", "Socket send", "by peer"))
    return InputError(LOST_WORKER) if broken else error


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ray Train keeps Ctrl-C for itself, and answers it by exiting as if all had gone well."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit:
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, handler)
