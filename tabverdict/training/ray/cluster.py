"""Join the cluster in RAY_ADDRESS, and say in short what goes wrong on it."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import ray
from ray import exceptions

from tabverdict.errors import InputError

CONNECT_SECONDS = 5
REMEDY = "Set RAY_ADDRESS to the head node's HOST:PORT, or use the local engine."
LOST_WORKER = (
    "A Ray worker or its node was lost, perhaps for lack of memory. Nothing was written. "
    "Check the cluster with `ray status`, and run the command again."
)
_LOSSES = (
    exceptions.WorkerCrashedError,
    exceptions.RayActorError,
    exceptions.NodeDiedError,
    exceptions.LocalRayletDiedError,
    exceptions.ObjectLostError,
    exceptions.OutOfMemoryError,
)


def connect() -> None:
    """Never starts a cluster, as Ray would when given no address."""
    if ray.is_initialized():
        return
    address = os.environ.get("RAY_ADDRESS", "")
    if not address:
        raise InputError(f"The ray engine needs a cluster. {REMEDY}")
    try:
        if address != "auto":
            _knock(address)
        # Workers' logs stay with Ray: a lost worker fills them with tracebacks.
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, exceptions.RayError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot join a Ray cluster at {address}: {reason}. {REMEDY}") from None


def _knock(address: str) -> None:
    """Ray itself keeps trying a dead address for minutes."""
    try:
        place = urlsplit(f"//{address}")
        host, port = place.hostname, place.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(f"RAY_ADDRESS is {address!r}, which is neither HOST:PORT nor auto.")
    socket.create_connection((host, port), CONNECT_SECONDS).close()


def threads_for(workers: int, wanted: int, gpu: bool = False) -> int:
    """The most threads, up to `wanted`, with which this many workers fit on the nodes at once.

    Ray would wait for ever for resources that no node has.
    """
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]

    def places(threads: int) -> int:
        return sum(
            int(min(node.get("CPU", 0) // threads, node.get("GPU", 0) if gpu else workers))
            for node in nodes
        )

    if (room := places(1)) < workers:
        need = "a CPU and a GPU" if gpu else "a CPU"
        raise InputError(
            f"The Ray cluster has room for {room} of {workers} workers, at {need} each. Add nodes"
            + ", or lower compute.workers in params.yaml" * (room > 0)
            + ", or set device to cpu" * gpu
            + "."
        )
    return next(threads for threads in range(wanted, 0, -1) if places(threads) >= workers)


@contextmanager
def short_errors() -> Iterator[None]:
    try:
        yield
    except exceptions.RayError as error:
        raise shortened(error) from None


def shortened(error: BaseException) -> BaseException:
    """An InputError where the user has a remedy. A bug keeps the worker's traceback."""
    if isinstance(error, exceptions.RayTaskError) and isinstance(error.cause, InputError):
        return InputError(str(error.cause))
    if missing := [line for line in str(error).splitlines() if "No module named" in line]:
        return InputError(
            f"A Ray worker cannot import its code ({missing[-1].strip()}). "
            "Install the same tabverdict, with the same extras, on every node."
        )
    return InputError(LOST_WORKER) if isinstance(error, _LOSSES) else error
