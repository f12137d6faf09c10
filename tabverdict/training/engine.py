"""Share the cores among a list of fits, on this machine or on Ray."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import Field

from tabverdict.io.documents import Document
from tabverdict.models.learner import Fit, Job, Learner
from tabverdict.progress import progress
from tabverdict.training.local import run_locally

CELLS_IN_MEMORY = 300_000_000
"""Fits run side by side only while their matrices together stay below this."""
CELLS_FOR_EACH_THREAD = 1_000_000
"""With less to do, threads spend their time waiting for each other."""


class ComputeSettings(Document):
    engine: Literal["local", "ray"]
    workers: int = Field(ge=1)
    shard_from_rows: int = Field(ge=1)


@dataclass(frozen=True)
class Engine:
    compute: ComputeSettings
    threads: int
    device: str

    def fit_all(self, learner: Learner[Any], jobs: Sequence[Job[Any]]) -> Iterator[Fit]:
        """The fits in the jobs' order. A job's threads do not depend on where it runs."""
        cells = max(job.fold.training_rows * len(job.fold.layout.features) for job in jobs)
        device = learner.prepare(self.device)
        room = max(CELLS_IN_MEMORY // cells, 1) if device == "cpu" else 1
        workers = min(len(jobs), self.threads, room)
        threads = min(self.threads // workers, cells // CELLS_FOR_EACH_THREAD + 1)
        auto = self.device == "auto"
        jobs = [
            replace(job, threads=threads, device=device, cpu_fallback=auto, line=1 + i % workers)
            for i, job in enumerate(jobs)
        ]
        if self.compute.engine == "ray":
            from tabverdict.training.ray.fitting import fit_on_ray

            fits = fit_on_ray(
                learner, jobs, self.compute.workers, self.compute.shard_from_rows, self.threads
            )
        elif self.threads == 1 or device != "cpu":
            fits = map(learner.fit, jobs)
        else:
            fits = run_locally(learner.fit, jobs, workers)
        return iter(progress(fits, "training", len(jobs), "fit"))
