import os
from pathlib import Path

import pytest

from tabverdict.cli import main
from tabverdict.project.params import read_params
from tabverdict.table.schema import read_schema
from tests.projects import ENVIRONMENT, make_table, run


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty folder with a table in it, on a machine where git knows nobody."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.chdir(tmp_path)
    make_table("binary", rows=200).to_csv("churn.csv", index=False)


def init(*options, table="churn.csv", target="outcome"):
    default = [] if "--target" in options else ["--target", target]
    return main(["init", table, *default, *options])


def git(*arguments, cwd="."):
    return run("git", *arguments, cwd=cwd).stdout.splitlines()


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def start_repository():
    git("init", "-q")
    Path("README").write_text("Mine")
    Path(".gitignore").write_text("data/")
    git("add", "README", ".gitignore")
    git("commit", "-qm", "Begin")


def test_it_says_what_it_concluded(capsys):
    assert init("--dir", "project", "--exclude", "AGE") == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {
        "Rows 200",
        "Target outcome: binary (to change: --task)",
        "Positive label yes (to change: --positive)",
        "Type boolean member",
        "Type category plan, shop",
        "Type number amount",
        "Type text remark",
        "Type time joined",
        "Ids, left out customer_id",
        "Excluded age",
        "Likely time to judge on later rows: --time joined",
        "Likely entity to judge on unseen ones: --entity shop",
    } <= set(lines)


@pytest.mark.parametrize("inside_a_repository", [False, True])
def test_experiments_run_at_once_and_never_put_data_in_git(inside_a_repository):
    if inside_a_repository:
        start_repository()
    make_table("binary", rows=50, seed=1).to_parquet("later rows [1].parquet")
    assert init("--dir", "project", "--test", "later rows [1].parquet") == 0
    assert git("status", "--porcelain", ".", cwd="project") == []
    Path("project/data/private.csv").write_text("a,b\n")
    nobody = [word for key in ENVIRONMENT if key.startswith("GIT_") for word in ("-u", key)]
    temp = ["--temp"] if inside_a_repository else []
    experiment = ["dvc", "exp", "run", *temp, "-S", "seed=1", "validate"]
    assert "Read 250 rows" in run("env", *nobody, *experiment, cwd="project").stdout
    ever = git("log", "--all", "--name-only", "--format=", cwd="project")
    assert any(name.endswith("dvc.lock") for name in ever)
    assert not [name for name in ever if name.endswith((".csv", ".parquet"))]
    settings = Path("project/.dvc/config").read_text().lower()
    assert "analytics = false" in settings
    assert "check_update = false" in settings


def test_in_an_existing_repository_it_commits_only_its_own_files():
    start_repository()
    Path("README").write_text("Half done")
    git("add", "README")
    assert init() == 0
    assert git("status", "--porcelain") == ["M  README"]
    assert Path(".gitignore").read_text().startswith("data/\n")


def test_dvc_can_read_the_new_repository_whatever_gits_defaults(monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", "reftable")
    assert init("--dir", "project") == 0
    assert len(git("rev-parse", "HEAD", cwd="project")[0]) == 40
    assert not Path("project/.git/reftable").exists()


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("GIT_DEFAULT_HASH", "sha256", "uses sha256"),
        ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1", "safe.directory"),
    ],
)
def test_a_repository_that_cannot_be_joined_gets_a_message(
    monkeypatch, capsys, variable, value, cause
):
    monkeypatch.setenv(variable, value)
    git("init", "-q")
    assert init("--dir", "project") == 2
    assert cause in capsys.readouterr().err
    assert not Path("project").exists()


def test_a_table_already_in_the_data_folder_stays_there():
    Path("data").mkdir()
    Path("churn.csv").rename("data/churn.csv")
    assert init(table="data/churn.csv") == 0
    assert git("ls-files", "data") == ["data/.gitignore", "data/churn.csv.dvc", "data/schema.yaml"]


def test_settings_reach_both_files_and_comments_stay():
    settings = ["model.n_ensembles=16", "split.gap=30d", "columns.age.available=false"]
    options = [f"--set={setting}" for setting in settings]
    assert init("--time", "joined", "--entity", "shop", "--positive", "NO", *options) == 0
    params, schema = read_params(Path("params.yaml")), read_schema(Path("data/schema.yaml"))
    assert (params.settings_of("ndtf").n_ensembles, params.split.gap) == (16, "30d")
    assert (schema.time, schema.entity, schema.target.positive) == ("joined", "shop", "no")
    assert list(schema.features) == ["amount", "member", "plan", "joined", "remark"]
    assert "n_ensembles: 16 # trees" in Path("params.yaml").read_text()


def test_awkward_names_and_labels_survive_the_schema_file():
    names = ["distance, km", "a[0]", "Größe", '"x"', "2024", "null", "a: {b} #c", "${seed}", "y"]
    table = make_table("binary", rows=60)
    table["outcome"] = table["outcome"].map({"yes": "2024-01-01", "no": "- {off}"})
    table.set_axis(names, axis=1).to_csv("odd.csv", index=False)
    assert init("--dir", "project", table="odd.csv", target="y") == 0
    schema = read_schema(Path("project/data/schema.yaml"))
    assert (list(schema.columns), schema.target.labels) == (names, ["- {off}", "2024-01-01"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--target", "outcom"], "Did you mean 'outcome'"),
        (["--target", "yes"], "no column 'yes'"),
        (["--exclude", "amont"], "Did you mean 'amount'"),
        (["--time", "plan"], "not a date"),
        (["--set", "model.n_ensemble=3"], "model.n_ensemble: unknown key"),
        (["--set", "model.n_ensembles=0"], "model.n_ensembles"),
        (["--set", "date_order=dmy"], "Did you mean 'read.date_order'"),
        (["--set", "columns.plan.typo=1"], "typo: unknown key"),
        (["--set", "seed"], "KEY=VALUE"),
        (["--test", "churn.csv"], "the table itself"),
        (["--test", "README"], "has no column"),
        (["--test", "absent.csv"], "does not exist"),
    ],
)
@pytest.mark.parametrize("folder", [".", "new/project"])
def test_a_failure_names_its_cause_and_leaves_nothing_behind(capsys, options, cause, folder):
    start_repository()
    before = contents()
    assert init("--dir", folder, *options) == 2
    assert cause in capsys.readouterr().err
    after = contents()
    # What was staged for a moment stays among git's objects until it prunes them.
    assert {p: c for p, c in after.items() if "objects" not in p.parts or p in before} == before


@pytest.mark.parametrize("name", ["params.yaml", "data/churn.csv", "models/gbt.onnx"])
def test_it_never_overwrites(capsys, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("Mine")
    before = contents()
    assert init() == 2
    assert f"{name} exists" in capsys.readouterr().err
    assert contents() == before
