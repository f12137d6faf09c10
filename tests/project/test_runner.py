import shutil
import sys
from pathlib import Path

import pytest
from tabverdict.stages import split

from tabverdict.errors import InputError
from tabverdict.project.fingerprint import PACKAGE, code_files
from tabverdict.project.params import TEMPLATE
from tabverdict.project.runner import run_stage
from tests.projects import run, workspace


@pytest.fixture(autouse=True)
def _in_a_project_without_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    for name in (workspace.pipeline, workspace.params):
        shutil.copy(TEMPLATE / name, name)
    run_stage("fingerprint", None)


def test_a_stage_cannot_read_a_setting_that_it_did_not_declare(monkeypatch):
    monkeypatch.setattr(split, "run", lambda params: (params.seed, params.split))
    run_stage("split", None)
    monkeypatch.setattr(split, "run", lambda params: params.gbt)
    with pytest.raises(AttributeError, match="gbt"):
        run_stage("split", None)


def test_editing_another_stages_setting_does_not_fail_this_one(monkeypatch):
    def edit(old, new):
        text = workspace.params.read_text()
        assert old in text
        monkeypatch.setattr(
            split, "run", lambda _: workspace.params.write_text(text.replace(old, new))
        )
        run_stage("split", None)

    edit("seeds: 1", "seeds: 2")
    with pytest.raises(InputError, match=r"params\.yaml changed while split ran"):
        edit("seed: 0", "seed: 1")


@pytest.mark.parametrize(
    ("stage", "model", "message"),
    [("trian", None, "no stage 'trian'.*train"), ("train", None, "gbt"), ("split", "gbt", "Only")],
)
def test_a_mistaken_stage_is_refused(stage, model, message):
    with pytest.raises(InputError, match=message):
        run_stage(stage, model)


@pytest.mark.parametrize(
    ("model", "own", "other"), [("gbt", "lightgbm", "torch"), ("ndtf", "torch", "lightgbm")]
)
def test_training_loads_one_openmp_runtime_and_only_code_that_is_fingerprinted(model, own, other):
    script = (
        f"import sys, tabverdict.stages.train, tabverdict.models.{model}\n"
        f"assert {own!r} in sys.modules and {other!r} not in sys.modules\n"
        "print(*(m.__file__ for n, m in sys.modules.items() if n.startswith('tabverdict.')), "
        "sep='\\n')"
    )
    printed = run(sys.executable, "-c", script, cwd=PACKAGE.parent).stdout
    loaded = {path for path in map(Path, printed.splitlines()) if path.name != "__init__.py"}
    assert PACKAGE / "models" / f"{model}.py" in loaded
    assert loaded <= set(code_files("train", model))
