"""What each worker of a data-parallel fit reads."""

from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest

from tabverdict.features.store import FoldData, Matrices, write_matrices
from tabverdict.models.learner import Job
from tabverdict.task import make_task

NUMBERS, CLASSES = np.arange(25.0), np.repeat([0.0, 1.0, 2.0], [15, 7, 3])


def shard(folder, number, shards):
    fold = FoldData(folder)
    fold.layout = SimpleNamespace(task=make_task("multiclass", "abc"), features=[None])
    groups = np.split(np.arange(25), [10, 20])
    write_matrices(
        fold.training_file,
        (
            Matrices(NUMBERS[x, None], np.empty((len(x), 0), int), CLASSES[x], x + 1.0)
            for x in groups
        ),
    )
    settings = SimpleNamespace(class_weight="balanced")
    job = Job("", settings, fold, 25, False, 0, [1], shard=number, shards=shards)
    return job.training(scaled=False)


@pytest.mark.parametrize(
    ("size", "groups"), [(1, [[0, 1, 2]]), (2, [[0, 1], [1, 2]]), (5, [[0], [0], [1], [1], [2]])]
)
def test_shards_cover_the_rows_once_and_read_no_other_group(size, groups, tmp_path, monkeypatch):
    read, original = [], pq.ParquetFile.read_row_group

    def noted(file, number, *arguments, **options):
        read[-1].append(number)
        return original(file, number, *arguments, **options)

    monkeypatch.setattr(pq.ParquetFile, "read_row_group", noted)
    shards = []
    for number in range(size):
        read.append([])
        shards.append(shard(tmp_path, number, size))
    assert read == groups
    assert np.ptp([len(rows) for rows in shards]) <= 1
    np.testing.assert_array_equal(np.vstack([rows.features for rows in shards])[:, 0], NUMBERS)


def test_workers_that_each_lack_a_class_weigh_rows_as_one_machine_would(tmp_path):
    weights = np.concatenate([shard(tmp_path, number, 3).weight for number in range(3)])
    np.testing.assert_array_equal(weights, shard(tmp_path, 0, 1).weight)
    np.testing.assert_allclose(np.bincount(CLASSES.astype(int), weights), 25 / 3)
