"""What a team agrees on, with threads in place of machines."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest

from tabverdict.features.store import Matrices, read_shard, write_matrices
from tabverdict.models.learner import loss_weights
from tabverdict.models.networks.objective import Objective
from tabverdict.task import make_task
from tabverdict.training.team import ALONE, Team


def on_team(size, function):
    barrier, values = threading.Barrier(size, timeout=60), [None] * size

    def member(rank):
        def gather(value):
            values[rank] = value
            barrier.wait()
            gathered = list(values)
            barrier.wait()
            return gathered

        return function(Team(rank, size, gather))

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(member, range(size)))


@pytest.mark.parametrize(
    ("size", "groups"), [(1, [[0, 1, 2]]), (2, [[0, 1], [1, 2]]), (5, [[0], [0], [1], [1], [2]])]
)
def test_shards_cover_the_rows_once_and_read_no_other_group(size, groups, tmp_path, monkeypatch):
    path, numbers = tmp_path / "rows.parquet", np.arange(25.0)
    parts = np.split(numbers, [10, 20])
    write_matrices(path, (Matrices(x[:, None], np.empty((len(x), 0), int), x, x) for x in parts))
    read, original = [], pq.ParquetFile.read_row_group

    def noted(file, number, **options):
        read[-1].append(number)
        return original(file, number, **options)

    monkeypatch.setattr(pq.ParquetFile, "read_row_group", noted)
    shards = []
    for rank in range(size):
        read.append([])
        shards.append(read_shard(path, Team(rank, size)))
    assert read == groups
    assert np.ptp([len(shard) for shard in shards]) <= 1
    np.testing.assert_array_equal(np.vstack([shard.features for shard in shards])[:, 0], numbers)


@pytest.mark.parametrize(
    "task", [make_task("multiclass", ("a", "b", "c")), make_task("regression")]
)
@pytest.mark.parametrize("class_weight", ["none", "balanced"])
def test_workers_that_each_lack_a_class_fit_what_one_machine_would(task, class_weight):
    target = np.repeat([0.0, 1.0, 2.0], [50, 30, 10])
    weight = np.random.default_rng(0).uniform(0.5, 2, len(target))
    layout = SimpleNamespace(task=task, log_link=False)
    settings = SimpleNamespace(class_weight=class_weight)

    def fit(team):
        own = np.array_split(np.arange(len(target)), team.size)[team.rank]
        weights = loss_weights(task, target[own], weight[own], settings, team)
        return weights, Objective.fit(layout, target[own], weights, 0, team)

    weights, objective = fit(ALONE)
    shares = on_team(3, fit)
    np.testing.assert_allclose(np.concatenate([share for share, _ in shares]), weights)
    for _, agreed in shares:
        np.testing.assert_allclose(agreed.centre, objective.centre)
        assert agreed.spread == pytest.approx(objective.spread)
