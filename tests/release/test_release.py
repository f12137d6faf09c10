import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, log_loss, root_mean_squared_error

import tabverdict
from tabverdict.errors import InputError
from tabverdict.io.parquet import read_table
from tabverdict.project.runner import run_release
from tabverdict.release import command, freshness
from tabverdict.release.ledger import Ledger
from tabverdict.release.scoring import Result
from tests.projects import run, workspace

FIRST, SECOND = workspace.releases / "1", workspace.releases / "2"

release = partial(run_release, workspace)


@pytest.fixture
def enter(request, tmp_path, monkeypatch):
    """Work in a copy of a finished project."""
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")

    def copy(kind):
        shutil.copytree(request.getfixturevalue(f"{kind}_project"), tmp_path / "project")
        monkeypatch.chdir(tmp_path / "project")

    return copy


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def fail(*arguments):
    raise KeyboardInterrupt


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_the_result_is_the_shipped_files_score_on_the_test_rows(enter, kind):
    enter(kind)
    release()
    result, test = Result.load(FIRST / "result.json"), read_table(workspace.work.test)
    assert (FIRST / "model.onnx").read_bytes() == workspace.model_file("champion").read_bytes()
    predicted = tabverdict.load(FIRST / "model.onnx").predict_typed(test).to_pandas()
    truth = test["outcome"].to_numpy()
    expected = {
        "binary": lambda: average_precision_score(truth, predicted["probability_yes"]),
        "multiclass": lambda: log_loss(truth, predicted.iloc[:, 1:]),
        "regression": lambda: root_mean_squared_error(truth, predicted["prediction"]),
    }[kind]()
    scores = result.test[result.opening.frozen.champion]
    assert scores[result.metric] == pytest.approx(expected, rel=1e-5)
    assert set(result.comparison.gains) == {"mlp", "ndtf", "blend"}
    assert "opened once" in (FIRST / "release.html").read_text(encoding="utf-8")
    if kind == "binary":
        assert scores["flagged"] == pytest.approx(np.mean(predicted["prediction"] == "yes"))


def test_asking_again_gives_the_stored_result_and_restores_a_missing_model(
    enter, monkeypatch, capsys
):
    enter("binary")
    release()
    said, before = capsys.readouterr().out, contents(FIRST)
    (FIRST / "model.onnx").unlink()
    monkeypatch.setattr(command, "score_test_rows", fail)
    release(reopen="Not needed")
    assert capsys.readouterr().out.endswith(said)
    assert contents(FIRST) == before
    assert len(Ledger.read(workspace).openings) == 1


def test_the_ledger_is_in_git_before_scoring_and_a_crash_counts_once(enter, monkeypatch):
    enter("binary")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(command, "score_test_rows", fail)
        release()
    assert list(workspace.releases.iterdir()) == [workspace.ledger]
    (entry,) = json.loads(run("git", "show", f":{workspace.ledger}", cwd=".").stdout)["openings"]
    release()
    result = Result.load(FIRST / "result.json")
    assert (result.openings, result.opening.model_dump()) == (1, entry)


def test_other_models_need_a_reason_and_get_a_new_folder(enter):
    enter("binary")
    release()
    before = contents(FIRST)
    text = workspace.params.read_text(encoding="utf-8")
    workspace.params.write_text(text.replace("threshold: null", "threshold: 0.9"), encoding="utf-8")
    with pytest.raises(InputError, match=r"not up to date \(calibrate@"):
        release()
    run("dvc", "repro", cwd=".")
    with pytest.raises(InputError, match=r"other models.*--reopen"):
        release()
    with pytest.raises(InputError, match="needs a reason"):
        release(reopen=" ")
    assert len(Ledger.read(workspace).openings) == 1

    release(reopen="Fewer <b>alerts</b>")
    page = (SECOND / "release.html").read_text(encoding="utf-8")
    assert "opened 2 times" in page
    assert "Fewer &lt;b&gt;alerts" in page
    assert Result.load(SECOND / "result.json").opening.frozen.threshold == 0.9
    assert contents(FIRST) == before


@pytest.mark.parametrize("edited", ["data/table.csv", "models/champion.onnx", "work/test.parquet"])
def test_an_edited_file_is_refused_before_the_ledger_is_touched(enter, edited):
    enter("binary")
    with Path(edited).open("ab") as file:
        file.write(b"\n")
    with pytest.raises(InputError, match="not up to date"):
        release()
    assert not workspace.releases.exists()


def test_changed_code_is_refused_though_dvc_cannot_see_it(enter, monkeypatch):
    enter("binary")
    real = freshness.code_hash
    monkeypatch.setattr(
        freshness,
        "code_hash",
        lambda stage, model: real(stage, model) + "!" * (model == "ndtf" and stage == "train"),
    )
    with pytest.raises(InputError, match=r"not up to date \(train@ndtf\)"):
        release()


def test_deleting_the_ledger_does_not_reset_the_count(enter):
    enter("binary")
    release()
    shutil.rmtree(workspace.releases)
    with pytest.raises(InputError, match="has lost"):
        release()


def test_a_folder_that_is_no_project_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="tabverdict init"):
        release()


def test_rows_that_cannot_be_scored_use_up_no_opening(enter, monkeypatch):
    def lacking(*arguments):
        raise InputError("a value is missing")

    enter("binary")
    monkeypatch.setattr("tabverdict.verdict.scoring.outcome_values", lacking)
    with pytest.raises(InputError, match="a value is missing"):
        release()
    assert not workspace.ledger.exists()
