"""Run fits on Ray: small ones side by side as tasks, large ones in turn, each on a team."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from tabverdict.features.store import FoldFiles
from tabverdict.imports import reveal
from tabverdict.models.learner import Fit, Job, Learner
from tabverdict.training.ray.cluster import connect, threads_for
from tabverdict.training.ray.remote_call import remote_call
from tabverdict.training.ray.tasks import run_tasks
from tabverdict.training.settings import ComputeSettings
from tabverdict.training.team import Team


def fit_on_ray(
    learner: Learner[Any], jobs: Sequence[Job[Any]], compute: ComputeSettings, threads: int
) -> Iterator[Fit]:
    """The fits in the jobs' order. A team's workers each get up to `threads`."""

    def is_large(job: Job[Any]) -> bool:
        return compute.workers > 1 and job.files.training_rows >= compute.shard_from_rows

    # Ray needs the pandas that stages hide.
    reveal()
    connect()
    gpu = jobs[0].device == "cuda"
    if any(map(is_large, jobs)):
        threads = threads_for(compute.workers, threads, gpu)
    task_threads = threads_for(1, jobs[0].threads, gpu)
    jobs = [replace(job, files=FoldFiles(job.files.folder.absolute())) for job in jobs]
    for large, run in groupby(jobs, is_large):
        if large:
            for job in run:
                yield _fit_on_team(learner, replace(job, threads=threads), compute.workers)
        else:
            small = [replace(job, threads=task_threads) for job in run]
            work = [remote_call(partial(learner.fit, x), x.files.folder.iterdir()) for x in small]
            yield from run_tasks(work, task_threads, gpu)


def _fit_on_team(learner: Learner[Any], job: Job[Any], workers: int) -> Fit:
    # Ray Train takes seconds to import.
    from tabverdict.training.ray.worker_group import Library, run_team

    held = workers if job.final else pq.read_metadata(job.files.validation).num_rows
    workers = min(workers, held, job.files.training_rows)
    library: Library = "lightgbm" if learner.family == "trees" else "torch"
    work = remote_call(partial(_fit_share, learner, job), job.files.folder.iterdir())
    first, *others = run_team(work, library, workers, job.threads, job.device == "cuda")
    scores = {
        step: np.concatenate([own, *(other.scores[step] for other in others)])
        for step, own in first.scores.items()
    }
    return replace(first, scores=scores)


def _fit_share(learner: Learner[Any], job: Job[Any], team: Team) -> Fit:
    fit = learner.fit(replace(job, team=team))
    # Every worker ends with the same model, so one copy travels.
    return replace(fit, states={}) if team.rank else fit
