"""What the tests send to the cluster. Workers import it, so it is not a test module."""

import os
import signal
from dataclasses import dataclass, replace
from pathlib import Path

from tabverdict.models.trees.gbt import Gbt


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def fit_each(fits, rank, options):
    import ray

    done = [learner.fit(replace(job, shard=rank, shards=2)) for learner, job in fits]
    return ray.get_runtime_context().get_node_id(), done


@dataclass
class KilledOnce:
    """Does `call`, except that the first worker to finish is killed before it can answer."""

    call: object
    marker: Path

    def __call__(self):
        result = self.call()
        if not self.marker.exists():
            self.marker.touch()
            die()
        return result


class KilledMidway(KilledOnce):
    """The same for a call that yields: the worker has handed over some results already."""

    def __call__(self):
        yield from self.call()
        if not self.marker.exists():
            self.marker.touch()
            die()


class KilledWhileBoosting(Gbt):
    """The second worker is killed in its fifth round, while the first waits for its histograms."""

    def fit(self, job):
        import lightgbm

        update = lightgbm.Booster.update

        def doomed(booster):
            return die() if booster.current_iteration() == 4 else update(booster)

        if job.shard == 1:
            lightgbm.Booster.update = doomed
        return super().fit(job)
