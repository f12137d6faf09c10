"""What DVC reruns, and what it is left with when a stage goes wrong."""

import json
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

import tabverdict
from tabverdict.io.documents import read_yaml, yaml_text
from tabverdict.project.fingerprint import STAGES
from tests.projects import make_table, run, workspace

PACKAGE = Path(tabverdict.__file__).parent
UPSTREAM_OF_NDTF = {"validate", "split", "audit", "features", "anchors"}
OTHER_MODELS = {"train@gbt", "train@mlp", "calibrate@gbt", "calibrate@mlp"}

# Python imports sitecustomize at its start, so this acts at one exact moment within a stage.
INTERFERENCE = """
import os, pathlib, psutil, signal, sys

def append(path, text):
    with open(path, "a") as file:
        file.write(text)

def hook(event, arguments):
    if event == "os.rename" and str(arguments[1]) == "models/gbt.onnx":
        {action}

if "calibrate" in sys.orig_argv:
    sys.addaudithook(hook)
"""


@pytest.fixture
def project(binary_project, tmp_path, monkeypatch):
    """A committed copy of a finished project, run by a copy of the package in ../code."""
    shutil.copytree(binary_project, tmp_path / "project")
    shutil.copytree(PACKAGE, tmp_path / "code" / "tabverdict")
    shutil.copytree(STAGES, tmp_path / "code" / "stages")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "code"))
    monkeypatch.chdir(tmp_path / "project")
    run("git", "add", "-A", cwd=".")
    run("git", "commit", "-qm", "Run the pipeline", cwd=".")


pytestmark = pytest.mark.usefixtures("project")


def dvc(*arguments, check=True):
    return run("dvc", *arguments, cwd=".", check=check)


def stages_run(result):
    return set(re.findall(r"Running stage '(\S+)'", result.stdout)) - {"fingerprint"}


def edit_code(name, addition):
    with Path("../code/tabverdict", name).open("a") as file:
        file.write(addition)


def calibrate_while(action):
    """Run calibrate@gbt, and act when its model file is written but not yet in its place."""
    hook = Path("../code/sitecustomize.py")
    hook.write_text(INTERFERENCE.format(action=action))
    result = dvc("repro", "--force", "--single-item", "calibrate@gbt", check=False)
    hook.unlink()
    return result


@pytest.mark.parametrize("options", [[], ["--temp"]], ids=["workspace", "temp"])
def test_an_experiment_on_ndtf_retrains_ndtf_alone(options):
    before = json.loads(workspace.metrics.read_bytes())
    ran = stages_run(dvc("exp", "run", "-S", "model.n_ensembles=16", "--name", "more", *options))
    assert {"train@ndtf", "calibrate@ndtf", "report"} <= ran
    assert not ran & (UPSTREAM_OF_NDTF | OTHER_MODELS)

    changes = json.loads(dvc("metrics", "diff", "HEAD", "more", "--json").stdout)
    changed = changes[str(workspace.metrics)]
    assert changed["ndtf.log_loss"]["old"] == before["ndtf"]["log_loss"]
    assert not [name for name in changed if name.startswith(("gbt.", "mlp."))]
    assert all({"old", "new"} <= set(change) for change in changed.values())
    if options:
        assert not run("git", "status", "--porcelain", cwd=".").stdout
    else:
        shown = dvc("exp", "show", "--only-changed", "--csv").stdout.splitlines()[0].split(",")
        assert {"ndtf.log_loss", "model.n_ensembles"} <= set(shown)


def test_editing_ndtf_retrains_it_alone_and_editing_the_page_retrains_nothing():
    edit_code("report/templates/page.css", "/* a new style */\n")
    assert stages_run(dvc("repro")) == {"report"}
    assert "a new style" in workspace.page.read_text()

    edit_code("models/networks/neural_trees/routing.py", "# An edit.\n")
    ran = stages_run(dvc("repro"))
    assert "train@ndtf" in ran
    assert not ran & (UPSTREAM_OF_NDTF | OTHER_MODELS)


def test_a_forced_rerun_gives_the_same_bytes():
    paths = [workspace.metrics, *Path("models").glob("*.onnx")]
    before = {path: path.read_bytes() for path in paths}
    assert stages_run(dvc("repro", "--force")) >= UPSTREAM_OF_NDTF | OTHER_MODELS
    assert [path for path in paths if path.read_bytes() != before[path]] == []


def test_the_tracked_metrics_are_few_and_rounded():
    shown = json.loads(dvc("metrics", "show", "--json").stdout)[""]["data"]
    metrics = shown[str(workspace.metrics)]["data"]
    assert {"outcome", "champion", "gain", "gain_low", "gain_high"} <= set(metrics["verdict"])
    assert all({"pr_auc", "roc_auc", "log_loss"} <= set(metrics[x]) for x in ("gbt", "mlp", "ndtf"))
    figures = [figure for block in metrics.values() for figure in block.values()]
    assert len(figures) <= 50
    assert all(x == round(x, 6) for x in figures if isinstance(x, float))


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ("+model.n_ensemble=16", "model.n_ensemble"),
        ("model.n_ensembles=0", "model.n_ensembles"),
        ("verdict.metric=rmse", "verdict.metric"),
    ],
)
def test_a_bad_setting_fails_before_any_work_and_is_named(change, key):
    result = dvc("exp", "run", "-S", change, "-S", "seed=1", check=False)
    assert result.returncode
    assert re.search(rf"params\.yaml.*{key}\b", result.stderr, re.DOTALL)
    assert "Traceback" not in result.stderr
    assert not stages_run(result)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_stage_leaves_no_half_written_model_and_the_next_run_recovers():
    model = workspace.model_file("gbt")
    before = model.read_bytes()
    result = calibrate_while(
        "os.truncate(arguments[0], 1000); "
        "next(x for x in psutil.Process().parents() if '--single-item' in x.cmdline()).kill(); "
        "os.kill(os.getpid(), signal.SIGKILL)"
    )
    assert result.returncode == -signal.SIGKILL
    assert not model.exists()

    dvc("repro")
    assert model.read_bytes() == before
    assert len(tabverdict.load(model).predict(make_table("binary", 5))) == 5
    assert not run("git", "status", "--porcelain", cwd=".").stdout


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (
            "p = pathlib.Path('params.yaml'); "
            "p.write_text(p.read_text().replace('threshold: null', 'threshold: 0.9'))",
            "params.yaml changed while calibrate ran",
        ),
        (
            "append('../code/tabverdict/calibration/calibrator.py', '# An edit.')",
            "code of calibrate changed",
        ),
        ("append('data/schema.yaml', '# An edit.')", "data/schema.yaml changed while"),
    ],
    ids=["params", "code", "schema"],
)
def test_an_edit_while_a_stage_runs_fails_it_and_the_lock_stays_true(action, message):
    lock = Path("dvc.lock").read_bytes()
    result = calibrate_while(action)
    assert result.returncode
    assert message in result.stderr
    assert Path("dvc.lock").read_bytes() == lock


def test_a_users_own_modules_shadow_no_library():
    for name in ("random", "lightgbm"):
        Path(f"{name}.py").write_text("raise SystemExit('shadowed')")
    assert stages_run(dvc("repro", "--force", "--single-item", "train@gbt")) == {"train@gbt"}


def test_the_packages_template_is_no_pipeline_of_a_project_that_holds_it(project):
    shutil.copytree(PACKAGE / "project" / "template", "environment/template")
    stages = run("dvc", "stage", "list", "--all", cwd=".").stdout
    assert "train@gbt" in stages
    assert "template" not in stages


def test_a_new_model_is_one_module_and_its_settings_and_retrains_no_other():
    source = (PACKAGE / "models/trees/forest.py").read_text()
    source = source.replace('"Random forest", "forest"', '"Bagged stumps", "stumps"')
    Path("../code/tabverdict/models/trees/stumps.py").write_text(source)
    params = read_yaml(workspace.params)
    params["roster"]["stumps"] = {"section": "stumps"}
    params["stumps"] = params["forest"] | {"leaves": 2, "trees": 16}
    workspace.params.write_text(yaml_text(params))

    ran = stages_run(dvc("repro"))
    assert {name for name in ran if "@" in name} == {"train@stumps", "calibrate@stumps"}
    assert not ran & UPSTREAM_OF_NDTF
    assert json.loads(workspace.metrics.read_bytes())["stumps"]["roc_auc"] > 0.6
    assert "Bagged stumps" in workspace.page.read_text()
