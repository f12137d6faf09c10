"""Run jobs on this machine's cores."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from tabverdict.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")


def run_locally(
    function: Callable[[Task], Result], tasks: Sequence[Task], workers: int, may_fork: bool = True
) -> Iterator[Result]:
    """Results in the tasks' order.

    Workers are processes, because a small network's training step mostly holds the GIL. Even
    one worker is: a process that has used OpenMP's threads cannot safely fork again.
    """
    # Forking spares each worker seconds of imports. Only on Linux is it safe.
    context = multiprocessing.get_context(
        "fork" if may_fork and sys.platform == "linux" else "spawn"
    )
    with ProcessPoolExecutor(workers, context, _follow_parent) as pool:
        try:
            yield from pool.map(function, tasks)
        except BrokenProcessPool:
            raise InputError(
                "A training process was killed, most likely for lack of memory. "
                "Lower `threads` in params.yaml, so that fewer run at once."
            ) from None
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.kill()
            raise


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_after_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    threading.Thread(target=exit_after_parent, daemon=True).start()
