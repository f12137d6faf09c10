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
from tabverdict.project.outputs import fetch_output
from tabverdict.project.runner import run_release
from tabverdict.release import command, freshness
from tabverdict.release.cautions import cautions
from tabverdict.release.ledger import Ledger
from tabverdict.release.scoring import Result
from tabverdict.server.routing import version_files
from tabverdict.verdict.evaluation import Evaluation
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


def commit():
    run("git", "add", "-A", cwd=".")
    run("git", "commit", "-qm", "Work", cwd=".")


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


def test_other_models_need_a_reason_and_get_a_new_folder(enter, capsys):
    enter("binary")
    release()
    before = contents(FIRST)
    text = workspace.params.read_text(encoding="utf-8")
    commit()
    changed = text.replace("threshold: null", "threshold: 0.9")
    changed = changed.replace("max_size_mb: null", "max_size_mb: 0.000001")
    workspace.params.write_text(changed, encoding="utf-8")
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
    assert "larger than the budget" in page and "larger than the budget" in capsys.readouterr().out

    run("git", "checkout", "HEAD", "params.yaml", "dvc.lock", "reports", cwd=".")
    run("dvc", "checkout", cwd=".")
    with pytest.raises(InputError, match=r"were release 1, and release 2 has replaced"):
        release()
    release(reopen="Back")
    assert "Release 3 ships" in capsys.readouterr().out
    served = next(iter(version_files(workspace.releases).values()))
    assert (served.parent.name, served.read_bytes()) == ("3", before["model.onnx"])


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


def test_a_reset_loses_neither_the_opening_nor_the_release(enter, monkeypatch):
    enter("binary")
    commit()
    release()
    before = contents(FIRST)
    run("git", "reset", "--hard", cwd=".")
    run("git", "clean", "-fd", cwd=".")
    assert not workspace.ledger.exists()
    assert len(Ledger.read(workspace).openings) == 1
    shutil.rmtree(workspace.releases)
    monkeypatch.setattr(command, "score_test_rows", fail)
    release()
    assert contents(FIRST) == before


def test_an_opening_counts_beside_one_of_the_same_number_from_another_clone(enter):
    enter("binary")
    release()
    (ours,) = Ledger.read(workspace).openings
    theirs = ours.model_copy(update={"opened_at": "2020-01-01T00:00:00Z"})
    workspace.ledger.write_text(Ledger(openings=[theirs]).model_dump_json())
    assert Ledger.read(workspace).openings == [theirs, ours.model_copy(update={"release": 2})]


def test_a_replaced_model_is_refused_and_the_advice_restores_it(enter):
    enter("binary")
    release()
    before, model = contents(FIRST), FIRST / "model.onnx"
    model.write_bytes(b"another")
    with pytest.raises(InputError, match="not the model") as refusal:
        release()
    model.unlink()
    run(*str(refusal.value).split("`")[1].split(), cwd=".")
    assert contents(FIRST) == before


def test_a_clone_is_up_to_date_after_a_pull_and_has_the_released_model(
    enter, tmp_path, monkeypatch, capsys
):
    enter("binary")
    for litter in (".DS_Store", "._table.csv", "Thumbs.db", "~$table.xlsx"):
        (workspace.data / litter).write_text("litter")
    release()
    before = contents(FIRST)
    run("dvc", "remote", "add", "--default", "store", tmp_path / "store", cwd=".")
    commit()
    run("dvc", "push", cwd=".")
    run("git", "clone", ".", tmp_path / "clone", cwd=".")
    monkeypatch.chdir(tmp_path / "clone")

    assert fetch_output(workspace, workspace.work.sides, tmp_path / "sides")
    run("dvc", "pull", cwd=".")
    assert contents(tmp_path / "sides") == contents(workspace.work.sides)
    assert list(json.loads(run("dvc", "status", "--json", cwd=".").stdout)) == ["fingerprint"]
    assert contents(FIRST) == before
    release()
    assert "stored result" in capsys.readouterr().out
    assert not run("git", "status", "--porcelain", cwd=".").stdout


def test_dvc_keeps_both_files_of_a_refit_and_the_pipeline_stays_up_to_date(enter):
    enter("binary")
    run("tabverdict", "release", "--refit", cwd=".")
    before = contents(FIRST)
    assert before["model.onnx"] != before["tested.onnx"]
    for name in ("model.onnx", "tested.onnx"):
        (FIRST / name).unlink()
    run("dvc", "checkout", cwd=".")
    assert contents(FIRST) == before
    assert list(json.loads(run("dvc", "status", "--json", cwd=".").stdout)) == ["fingerprint"]


def test_a_stage_that_no_longer_tracks_its_settings_is_refused(enter):
    enter("binary")
    text = workspace.pipeline.read_text()
    workspace.pipeline.write_text(text.replace("    params: [seed, split]\n", ""))
    with pytest.raises(InputError, match="the params of split lack seed"):
        release()


@pytest.mark.parametrize(
    ("champion", "verdict", "on_test", "said"),
    [
        ("mlp", "wins", (-0.1, -0.2, 0.0), "contradicts"),
        ("mlp", "wins", (-0.01, -0.2, 0.2), "does not confirm"),
        ("mlp", "wins", (0.01, -0.2, 0.2), None),
        ("gbt", "falls_short", (0.1, 0.05, 0.2), "contradicts"),
        ("gbt", "undecided", (0.1, 0.05, 0.2), "goes beyond"),
        ("gbt", "falls_short", (0.1, -0.05, 0.2), None),
    ],
)
def test_it_says_when_the_test_disagrees(binary_project, champion, verdict, on_test, said):
    evaluation = Evaluation.load(binary_project / workspace.work.evaluation)
    changes = {"champion": champion, "standings": {"mlp": verdict}}
    ruling = evaluation.ruling.model_copy(update=changes)
    figures = dict(zip(("gain", "low", "high"), on_test, strict=True))
    gain = evaluation.comparison.gains["mlp"].model_copy(update=figures)
    found = cautions(evaluation.model_copy(update={"ruling": ruling}), {"mlp": gain})
    expected = [f"The test {said} the verdict"] if said else []
    assert [line.partition(":")[0] for line in found] == expected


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
