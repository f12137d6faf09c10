import shutil
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from ruamel.yaml import YAML

from tabverdict.cli import main
from tabverdict.errors import InputError
from tabverdict.features.store import FINAL, fold_data
from tabverdict.models.learner import Job
from tabverdict.models.networks import mlp, ndtf
from tabverdict.models.trees import gbt
from tabverdict.project.params import read_params
from tabverdict.runtime import ray_predict
from tabverdict.training.engine import ComputeSettings, Engine
from tabverdict.training.ray.cluster import connect
from tabverdict.training.ray.remote_call import remote_call
from tabverdict.training.ray.tasks import run_tasks
from tabverdict.training.ray.worker_group import run_on_group
from tests.forecasts import WEEKS, model_file, sales
from tests.projects import run, workspace
from tests.toy_models import make_frame, write_model
from tests.training.ray import work

pytestmark = [pytest.mark.usefixtures("joined"), pytest.mark.xdist_group("cluster")]


@pytest.fixture(scope="module")
def joined(cluster):
    connect()


def engine(workers=2, shard_from_rows=1):
    compute = ComputeSettings(engine="ray", workers=workers, shard_from_rows=shard_from_rows)
    return Engine(compute, threads=1, device="cpu")


def job_for(project, learner, section, fold=0, steps=(3,), **changes):
    files = fold_data(project / workspace.work.features, fold)
    block = learner.settings(**getattr(read_params(project / workspace.params), section) | changes)
    settings = next(iter(learner.candidates(block, files.training_rows).values()))
    rows = files.training_rows
    return Job("test", settings, files, rows, fold == FINAL, 0, list(steps))


def loss(job, scores):
    task = job.fold.layout.task
    return task.row_losses(
        task.predictions(scores), job.fold.validation(scaled=False).target
    ).mean()


def train_gbt(project, **compute):
    """Run the stage with trials and seeds. Returns what it wrote and what it imported."""
    params = YAML().load(project / workspace.params)
    params["seeds"], params["gbt"]["trials"] = 2, 2
    params["compute"].update(compute)
    YAML().dump(params, project / workspace.params)
    shutil.rmtree(trained := project / workspace.work.trained / "gbt")
    stage = ["-m", "tabverdict", "stage", "train", "gbt"]
    log = run(sys.executable, "-X", "importtime", *stage, cwd=project).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    return {file.name: file.read_bytes() for file in trained.iterdir()}, imported


def test_folds_seeds_and_trials_as_tasks_write_the_local_engines_files(binary_project, tmp_path):
    project = shutil.copytree(binary_project, tmp_path / "project")
    shutil.rmtree(project / workspace.code_hashes)
    run("tabverdict", "stage", "fingerprint", cwd=project)
    local, local_imports = train_gbt(project, engine="local")
    on_ray, ray_imports = train_gbt(project, engine="ray")
    assert len(local) > 2 and on_ray == local
    assert "ray" in ray_imports and "ray" not in local_imports


def test_a_network_as_a_task_scores_as_it_does_locally(binary_project):
    job = job_for(binary_project, mlp.LEARNER, "mlp")
    (fit,) = engine(shard_from_rows=10**6).fit_all(mlp.LEARNER, [job])
    np.testing.assert_array_equal(fit.scores[3], mlp.LEARNER.fit(job).scores[3])


def test_a_task_whose_worker_is_killed_runs_again_to_the_same_result(binary_project, tmp_path):
    job = job_for(binary_project, gbt.LEARNER, "gbt")
    killed = work.KilledOnce(partial(gbt.LEARNER.fit, job), tmp_path / "killed")
    (fit,) = run_tasks([remote_call(killed, [])], threads=1, gpu=False)
    assert killed.marker.exists()
    np.testing.assert_array_equal(fit.scores[3], gbt.LEARNER.fit(job).scores[3])


def test_a_worker_group_boosts_the_trees_that_one_machine_would(regression_project):
    """The table is in order of time, so each worker has a period of its own."""
    # Workers keep the columns that one machine drops as useless, and so would draw other ones.
    small = read_params(regression_project / workspace.params).gbt["shapes"]["small"]
    whole = {"bagging": 1, "shapes": {"small": small | {"feature_fraction": 1}}}
    job = job_for(regression_project, gbt.LEARNER, "gbt", steps=(1, 30), **whole)
    (fit,) = engine().fit_all(gbt.LEARNER, [job])
    alone = gbt.LEARNER.fit(job)
    np.testing.assert_allclose(fit.scores[1], alone.scores[1], rtol=1e-2)
    assert loss(job, fit.scores[30]) == pytest.approx(loss(job, alone.scores[30]), rel=0.05)
    assert loss(job, fit.scores[30]) < 0.7 * loss(job, fit.scores[1])


def test_a_worker_group_trains_the_network_that_one_machine_would(multiclass_project, tmp_path):
    """With one batch an epoch and nothing drawn at random, only rounding may differ."""
    project = shutil.copytree(multiclass_project, tmp_path / "project")
    # Equal shares, from row groups that do not divide evenly.
    training = fold_data(project / workspace.work.features, 0).training_file
    pq.write_table(pq.read_table(training)[:400], training, row_group_size=150)
    plain = {"batch_size": 10**6, "category_dropout": 0, "class_weight": "balanced"}
    perceptron = partial(job_for, project, mlp.LEARNER, "mlp")
    trees = partial(job_for, project, ndtf.LEARNER, "model")
    exact = [
        (mlp.LEARNER, perceptron(dropout=0, **plain)),
        (ndtf.LEARNER, trees(routing="soft", penalty_factor=0, **plain)),
        (ndtf.LEARNER, trees(routing="hard", penalty_factor=0, **plain)),
    ]
    final = [(mlp.LEARNER, perceptron(FINAL, norm="batch")), (ndtf.LEARNER, trees(FINAL))]
    shared = remote_call(partial(work.fit_each, exact + final), [])
    (node, first), (other_node, second) = run_on_group(shared, "torch", 2, threads=1, gpu=False)
    assert node != other_node

    for (learner, job), one, other in zip(exact, first, second, strict=False):
        np.testing.assert_array_equal(scores := one.scores[3], other.scores[3])
        assert np.abs(scores - learner.fit(job).scores[3]).mean() < 1e-3 * scores.std(axis=0).min()
    for one, other in zip(first[len(exact) :], second[len(exact) :], strict=True):
        np.testing.assert_equal(one.states[3].weights, other.states[3].weights)
        np.testing.assert_equal(one.states[3].objective.centre, other.states[3].objective.centre)


def test_a_group_that_loses_a_worker_fails_in_short_and_frees_the_cluster(binary_project):
    learner = work.KilledWhileBoosting()
    job = job_for(binary_project, learner, "gbt", FINAL, steps=(30,))
    with pytest.raises(InputError, match=r"^A Ray worker or its node was lost"):
        list(engine().fit_all(learner, [job]))
    assert list(run_tasks([remote_call(partial(abs, -1), [])], threads=1, gpu=False)) == [1]


def test_more_workers_than_cpus_is_refused_at_once(binary_project):
    job = job_for(binary_project, gbt.LEARNER, "gbt")
    with pytest.raises(InputError, match=r"room for 2 of 3 workers.*lower compute\.workers"):
        list(engine(workers=3).fit_all(gbt.LEARNER, [job]))


def test_a_worker_refuses_other_files_and_other_code(tmp_path):
    def refusal(piece):
        with pytest.raises(InputError) as caught:
            list(run_tasks([piece], threads=1, gpu=False))
        assert "\n" not in str(caught.value)
        return str(caught.value)

    (file := tmp_path / "rows").write_text("a")
    piece = remote_call(file.read_text, [file])
    assert list(run_tasks([piece], threads=1, gpu=False)) == ["a"]
    assert "runs other code: its tabverdict" in refusal(replace(piece, code={"tabverdict": "x"}))
    assert "cannot import" in refusal(replace(piece, call=b"cnot_installed\nanything\n."))
    file.write_text("ab")
    assert f"sees another {file}" in refusal(piece)
    file.unlink()
    assert f"cannot read {file}" in refusal(piece)


@pytest.fixture
def scoring(tmp_path, capsys, monkeypatch):
    """A partitioned folder whose first file is much the largest, and a way to score it."""
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "model.onnx", "binary", "trees")
    for number, rows in ((2, 3000), (3, 0), (10, 40), (11, 1)):
        (folder := tmp_path / "rows" / f"part={number}").mkdir(parents=True)
        frame = make_frame(max(rows, 1), seed=number)[:rows]
        frame.assign(id=range(rows)).to_parquet(folder / "0.parquet")

    def score(engine):
        options = ["--keep=id", "--keep=part", "--explain=1", f"--engine={engine}"]
        code = main(["predict", "model.onnx", "rows", "-o", f"{engine}.parquet", *options])
        return code, capsys.readouterr().err.splitlines()

    return score


def test_ray_data_writes_the_local_engines_predictions_in_order(scoring):
    assert scoring("local")[0] == scoring("ray")[0] == 0
    scored = pq.read_table("ray.parquet")
    assert len(scored) == 3041 and scored.equals(pq.read_table("local.parquet"))


def test_ray_workers_read_the_history(tmp_path_factory, tmp_path, monkeypatch):
    model = model_file(tmp_path_factory, "sales")
    monkeypatch.chdir(tmp_path)
    sales().to_csv("past.csv", index=False)
    sales(WEEKS, WEEKS + 4).to_parquet("rows", partition_cols=["store"], index=False)
    for name in ("local", "ray"):
        options = f"rows --history past.csv --engine {name} -o {name}.parquet"
        assert main(["predict", str(model), *options.split()]) == 0
    scored = pq.read_table("ray.parquet")
    assert len(scored) == 80 and scored.equals(pq.read_table("local.parquet"))


def test_ray_data_scores_a_file_again_if_its_worker_is_killed(scoring, tmp_path, monkeypatch):
    def doomed(call, files):
        return remote_call(work.KilledMidway(call, tmp_path / "killed"), files)

    monkeypatch.setattr(ray_predict, "remote_call", doomed)
    assert scoring("local")[0] == scoring("ray")[0] == 0
    assert (tmp_path / "killed").exists()
    assert pq.read_table("ray.parquet").equals(pq.read_table("local.parquet"))


def test_ray_data_reports_the_local_engines_fault_and_writes_nothing(scoring, tmp_path):
    for file in tmp_path.glob("rows/part=1?/0.parquet"):
        pd.read_parquet(file).assign(amount="plenty").to_parquet(file)
    code, message = scoring("ray")
    assert (code, message) == scoring("local")
    assert code == 2 and "row 3001 'plenty'" in message[1]
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "rows"}
