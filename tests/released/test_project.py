"""A project that format 1 wrote: changed settings, a schema edit, its own stage, two releases."""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from tabverdict.cli import main
from tabverdict.io.documents import read_yaml
from tabverdict.io.parquet import read_table
from tabverdict.project.params import TEMPLATE, missing_settings, read_params
from tabverdict.release.ledger import Ledger
from tabverdict.release.scoring import Result
from tabverdict.table.schema import read_schema
from tests.projects import make_table, run, workspace
from tests.stages import contents, run_script

ARCHIVE = Path(__file__).parent / "format-1" / "project.tar.xz"


@pytest.fixture(autouse=True)
def _in_the_released_project(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def values(content, prefix=""):
    if not isinstance(content, dict):
        return {prefix: content}
    return {k: v for key, x in content.items() for k, v in values(x, f"{prefix}.{key}").items()}


def comments(path):
    return {line.partition("#")[2].strip() for line in path.read_text().splitlines()}


@pytest.mark.parametrize("command", [["stage", "fingerprint"], ["release"]])
def test_it_is_told_to_upgrade_in_one_line(command, capsys):
    assert main(command) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "`tabverdict upgrade`" in line


def test_an_upgrade_keeps_what_its_user_wrote_and_is_safe_to_run_twice(capsys):
    settings, stages = values(read_yaml(workspace.params)), read_yaml(workspace.pipeline)["stages"]
    remarks = comments(workspace.params) | comments(workspace.pipeline)
    assert {"Agreed with finance.", "Ours, for the weekly mail."} <= remarks
    stored = contents(workspace.releases), workspace.schema.read_bytes()

    assert main(["upgrade"]) == 0
    assert "params.yaml:\n  added format" in capsys.readouterr().out
    params = read_yaml(workspace.params)
    assert settings.items() <= values(params).items()
    assert not list(missing_settings(params, read_yaml(TEMPLATE / "params.yaml")))
    assert read_yaml(workspace.pipeline)["stages"]["mail"] == stages["mail"]
    gone = remarks - comments(workspace.params) - comments(workspace.pipeline)
    assert gone == {"decides the split and all training"}
    assert params["split"]["seed"] == params["seed"] == 3
    assert stored[0].items() <= contents(workspace.releases).items()
    assert workspace.schema.read_bytes() == stored[1]

    once = contents(".")
    assert main(["upgrade"]) == 0
    assert capsys.readouterr().out == "The project is up to date.\n"
    assert contents(".") == once


def test_after_an_upgrade_it_runs_on_the_same_test_rows_and_counts_its_third_opening():
    test_rows, ledger = read_table(workspace.work.test)["customer_id"], Ledger.read(workspace)
    assert main(["upgrade"]) == 0
    run("dvc", "exp", "run", "-S", "seed=1", cwd=".")
    assert read_table(workspace.work.test)["customer_id"] == test_rows
    assert "age" not in read_schema(workspace.schema).features
    assert Path("mail.md").read_text() == workspace.summary.read_text()

    assert main(["release"]) == 2
    assert main(["release", "--reopen", "Upgraded"]) == 0
    assert Ledger.read(workspace).openings[:2] == ledger.openings
    results = [Result.load(workspace.releases / name / "result.json") for name in "123"]
    assert [result.openings for result in results] == [1, 2, 3]


def customers(path):
    return set(read_table(path)["customer_id"].to_pylist())


def append_rows():
    path = workspace.data / "table.csv"
    more = make_table("binary", 200, seed=5).assign(customer_id=lambda x: "N" + x["customer_id"])
    pd.concat([pd.read_csv(path), more]).to_csv(path, index=False)


@pytest.mark.parametrize("appended", ["before", "after"])
@pytest.mark.parametrize("work", ["present", "in DVC's cache", "absent"])
def test_an_upgrade_keeps_each_row_on_its_side_though_rows_are_appended(work, appended):
    development, test = customers(workspace.work.development), customers(workspace.work.test)
    if work == "in DVC's cache":
        run("dvc", "commit", "--force", "split", cwd=".")
        shutil.rmtree(workspace.releases)  # Which would tell how many rows there were.
        shutil.rmtree(".git")
        run("git", "init", cwd=".")
    if work != "present":
        shutil.rmtree("work")
    if appended == "before":
        append_rows()
    assert main(["upgrade"]) == 0
    if appended == "after":
        append_rows()
        shutil.rmtree("work")  # The record must come back from DVC's cache.
    for stage in ("validate", "split"):
        run_script(stage, read_params(workspace.params))
    assert development <= customers(workspace.work.development)
    assert test <= customers(workspace.work.test)
    assert len(customers(workspace.work.test)) == pytest.approx(150, abs=1)


def test_an_upgrade_without_the_table_asks_for_it_and_changes_nothing(capsys):
    shutil.rmtree("work")
    (workspace.data / "table.csv").unlink()
    before = workspace.params.read_bytes(), workspace.pipeline.read_bytes()
    assert main(["upgrade"]) == 2
    assert "`dvc pull`" in capsys.readouterr().err
    assert (workspace.params.read_bytes(), workspace.pipeline.read_bytes()) == before


def test_a_released_project_that_has_lost_its_record_of_sides_is_not_split_afresh():
    assert main(["upgrade"]) == 0
    for folder in (workspace.work.sides, ".dvc/cache"):
        shutil.rmtree(folder)
    with pytest.raises(ValueError, match="mkdir work/sides"):
        run_script("split", read_params(workspace.params))
    workspace.work.sides.mkdir()
    run_script("split", read_params(workspace.params))


def test_after_an_upgrade_dvc_holds_the_released_models():
    before = contents(workspace.releases)
    assert main(["upgrade"]) == 0
    run("dvc", "gc", "--workspace", "--force", cwd=".")
    run("git", "clean", "-xfdq", "releases", cwd=".")
    run("dvc", "checkout", "--recursive", "releases", cwd=".")
    assert before.items() <= contents(workspace.releases).items()


@pytest.mark.parametrize("name", ["params.yaml", "dvc.yaml", "data/schema.yaml"])
def test_a_file_from_a_later_version_is_called_newer(name, capsys):
    assert main(["upgrade"]) == 0
    text = Path(name).read_text()
    Path(name).write_text(text.replace("format: ", "format: 9", 1))
    assert main(["stage", "fingerprint"]) or main(["stage", "validate"])
    assert f"{name} was written by a newer tabverdict" in capsys.readouterr().err


def test_a_ledger_from_a_later_version_is_called_newer():
    content = json.loads(workspace.ledger.read_bytes())
    workspace.ledger.write_text(json.dumps(content | {"format": 9, "seals": []}))
    with pytest.raises(ValueError, match="newer tabverdict"):
        Ledger.read(workspace)
