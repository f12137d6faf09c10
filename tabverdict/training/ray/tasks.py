"""Run independent pieces of work as Ray tasks."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import ray

from tabverdict.training.ray.cluster import short_errors, threads_for
from tabverdict.training.ray.remote_call import RemoteCall, Result

RETRIES = 2
CHECK_SECONDS = 10


@ray.remote(max_retries=RETRIES)
def _open(work: RemoteCall[Result]) -> Result:
    return work()


def run_tasks(work: Sequence[RemoteCall[Result]], threads: int, gpu: bool) -> Iterator[Result]:
    """Results in the work's order. A task whose worker is lost runs again from its start."""
    task: Any = _open.options(num_cpus=threads, num_gpus=int(gpu))
    pending = deque(task.remote(piece) for piece in work)
    try:
        with short_errors():
            while pending:
                while not ray.wait([pending[0]], timeout=CHECK_SECONDS)[0]:
                    if threads_for(1, threads, gpu) < threads:
                        raise ray.exceptions.NodeDiedError("No node that is left fits the task.")
                yield ray.get(pending.popleft())
    finally:
        for abandoned in pending:
            ray.cancel(abandoned, force=True)
