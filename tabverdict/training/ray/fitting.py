"""Run fits on Ray: small ones side by side as tasks, large ones in turn and data-parallel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from tabverdict.features.store import FoldData
from tabverdict.models.learner import Fit, Job, Learner
from tabverdict.training.ray.cluster import connect, threads_for
from tabverdict.training.ray.remote_call import remote_call
from tabverdict.training.ray.tasks import run_tasks


def fit_on_ray(
    learner: Learner[Any],
    jobs: Sequence[Job[Any]],
    workers: int,
    shard_from_rows: int,
    threads: int,
) -> Iterator[Fit]:
    """The fits in the jobs' order. A large fit's workers each get up to `threads`."""

    def is_large(job: Job[Any]) -> bool:
        return workers > 1 and job.fold.training_rows >= shard_from_rows

    connect()
    gpu = jobs[0].device == "cuda"
    if any(map(is_large, jobs)):
        threads = threads_for(workers, threads, gpu)
    task_threads = threads_for(1, jobs[0].threads, gpu)
    jobs = [replace(job, fold=FoldData(job.fold.folder.absolute())) for job in jobs]
    for large, run in groupby(jobs, is_large):
        if large:
            for job in run:
                yield _fit_in_shards(learner, replace(job, threads=threads), workers)
        else:
            small = [replace(job, threads=task_threads) for job in run]
            work = [remote_call(partial(learner.fit, x), x.fold.folder.iterdir()) for x in small]
            yield from run_tasks(work, task_threads, gpu)


def _fit_in_shards(learner: Learner[Any], job: Job[Any], workers: int) -> Fit:
    # Ray Train takes seconds to import.
    from tabverdict.training.ray.worker_group import run_on_group

    job = replace(job, shards=min(workers, job.fold.training_rows))
    work = remote_call(partial(_fit_shard, learner, job), job.fold.folder.iterdir())
    return run_on_group(work, learner.library, job.shards, job.threads, job.device == "cuda")[0]


def _fit_shard(learner: Learner[Any], job: Job[Any], rank: int, options: dict[str, Any]) -> Fit:
    fit = learner.fit(replace(job, shard=rank, library_options=options))
    # Every worker ends with the same model and scores, so one copy travels.
    return Fit() if rank else fit
