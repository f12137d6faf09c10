import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tabverdict.errors import InputError
from tabverdict.io.workspace import Workspace
from tabverdict.project import runner
from tabverdict.project.fingerprint import PACKAGE, code_files
from tabverdict.project.params import TEMPLATE, default_params, read_params
from tabverdict.project.runner import run_stage
from tests.projects import run


@pytest.fixture
def workspace(tmp_path):
    """Without data, and not in the current folder."""
    shutil.copytree(TEMPLATE, tmp_path, dirs_exist_ok=True)
    run_stage(Workspace(tmp_path), "fingerprint")
    return Workspace(tmp_path)


@pytest.fixture
def run_as_split(workspace, monkeypatch):
    def run_with(function):
        script = SimpleNamespace(run=lambda _, params: function(params))
        monkeypatch.setattr(runner, "load_script", lambda _: script)
        run_stage(workspace, "split")

    return run_with


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_stage_cannot_read_a_setting_that_it_did_not_declare(run_as_split):
    run_as_split(lambda params: params.split)
    with pytest.raises(AttributeError, match="gbt"):
        run_as_split(lambda params: params.gbt)


def test_training_depends_on_the_verdicts_metric_and_on_none_of_its_other_keys(
    workspace, monkeypatch
):
    def train(_, params, model):
        edit(workspace.params, "confidence: 0.95", "confidence: 0.9")
        seen.append(dict(params.verdict))

    seen = []
    monkeypatch.setattr(runner, "load_script", lambda _: SimpleNamespace(run=train))
    run_stage(workspace, "train", "gbt")
    assert seen == [{"metric": "auto"}]


def test_editing_another_stages_setting_does_not_fail_this_one(workspace, run_as_split):
    run_as_split(lambda _: edit(workspace.params, "seeds: 1", "seeds: 2"))
    with pytest.raises(InputError, match=r"params\.yaml changed while split ran"):
        run_as_split(lambda _: edit(workspace.params, "test_share: 0.2", "test_share: 0.3"))


@pytest.mark.parametrize(
    ("stage", "model", "message"),
    [("trian", None, "no stage 'trian'.*train"), ("train", None, "gbt"), ("split", "gbt", "Only")],
)
def test_a_mistaken_stage_is_refused(workspace, stage, model, message):
    with pytest.raises(InputError, match=message):
        run_stage(workspace, stage, model)


def test_a_missing_setting_takes_its_default_and_a_users_own_block_is_left_alone(workspace):
    workspace.params.write_text(
        "format: 2\nmine: {anything: 1}\nmlp: {width: 7}\ngbt: {shapes: {small: {leaves: 3}}}"
    )
    params, defaults = read_params(workspace.params), default_params({"mlp.width": 7})
    assert (params.verdict, params.roster) == (defaults.verdict, defaults.roster)
    assert params.settings_of("mlp") == defaults.settings_of("mlp")
    small = defaults.settings_of("gbt").shapes["small"].model_copy(update={"leaves": 3})
    assert params.settings_of("gbt").shapes == {"small": small}


def test_a_stage_whose_settings_are_no_longer_tracked_stops_the_run(workspace):
    edit(workspace.pipeline, "    params: [roster, cost]\n", "")
    with pytest.raises(InputError, match=r"the params of profile lack roster.*upgrade"):
        run_stage(workspace, "fingerprint")


@pytest.mark.parametrize(
    ("model", "own", "other"), [("gbt", "lightgbm", "torch"), ("ndtf", "torch", "lightgbm")]
)
def test_training_loads_one_openmp_runtime_and_only_code_that_is_fingerprinted(model, own, other):
    script = f"""
import sys
from tabverdict.project.runner import load_script
from tabverdict.project.params import default_params
default_params().check_models()
assert not {{"torch", "lightgbm"}} & sys.modules.keys()
before = set(sys.modules)
load_script("train").load_learner({model!r}).prepare("cpu")
assert {own!r} in sys.modules and {other!r} not in sys.modules
for name in sys.modules.keys() - before:
    if name.startswith("tabverdict."):
        print(sys.modules[name].__file__)
"""
    printed = run(sys.executable, "-c", script, cwd=PACKAGE.parent).stdout
    loaded = {path for path in map(Path, printed.splitlines()) if path.name != "__init__.py"}
    hashed = set(code_files("train", model))
    assert loaded and loaded <= hashed
    assert {path.stem for path in hashed} & {"gbt", "mlp", "ndtf"} == {model}


def test_only_the_stage_scripts_use_the_paths_under_work():
    modules = [path for path in PACKAGE.rglob("*.py") if path.name != "workspace.py"]
    assert not [x for x in modules if re.search(r"(?i)workspace\.work\b", x.read_text("utf-8"))]
