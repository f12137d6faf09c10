"""Install the package as a user does, into environments that hold only what it asks for."""

import os
import shutil
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pandas as pd
import pytest
from packaging.requirements import Requirement

import tabverdict
from tests.projects import QUICK, make_table, run, workspace

ROOT = Path(__file__).parents[2]


class Environment:
    """A new virtual environment that is never activated."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.bin = folder / "bin"
        self.site = Path(sysconfig.get_path("purelib", vars={"base": folder}))

    def run(self, *command, **options):
        """With a PATH that holds git and neither this environment nor that of the tests."""
        path = os.pathsep.join([os.defpath, str(Path(shutil.which("git")).parent)])
        return run(*command, cwd=".", environment={"PATH": path, "PYTHONPATH": ""}, **options)

    def install(self, requirement):
        pip = [sys.executable, "-m", "pip", "--python", self.bin / "python", "install"]
        constraints = ["--constraint", ROOT / "constraints.txt"]
        run(*pip, *constraints, requirement, cwd=".", environment={"PYTHONPATH": ""})

    def borrow(self, requirements, extras):
        """Link what these need from the tests' environment, so that pip downloads none of it."""
        for requirement in map(Requirement, requirements):
            marker = requirement.marker
            if marker and not any(marker.evaluate({"extra": x}) for x in ["", *extras]):
                continue
            package = metadata.distribution(requirement.name)
            tops = {line.split("/")[0].split(",")[0] for line in _record(package)}
            tops = {top for top in tops - {"..", "__pycache__"} if not (self.site / top).exists()}
            for top in tops:
                (self.site / top).symlink_to(package.locate_file(top))
            if tops or requirement.extras:
                self.borrow(package.requires or [], requirement.extras)

    def copy_script(self, name):
        body = Path(sys.executable).with_name(name).read_text().partition("\n")[2]
        (self.bin / name).write_text(f"#!{self.bin / 'python'}\n{body}")
        (self.bin / name).chmod(0o755)


def _record(package):
    return package.read_text("RECORD").splitlines()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The working tree as a wheel and as a git repository, and what the wheel requires."""
    folder = tmp_path_factory.mktemp("built")
    source = folder / "source"
    for name in ("tabverdict", "stages"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Begin"]):
        run("git", *command, cwd=source)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", source, cwd=folder)
    (wheel,) = folder.glob("*.whl")
    (package,) = metadata.distributions(path=[str(wheel)])
    # The pip of Python 3.11 refuses a git URL without a host.
    return {"wheel": wheel.as_uri(), "git": f"git+file://localhost{source}"}, package.requires


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and a POSIX shell")
@pytest.mark.parametrize(("source", "network"), [("wheel", "ndtf"), ("git", "mlp")])
def test_plain_predicts_and_the_train_extra_runs_the_main_job(
    built, binary_project, tmp_path, source, network
):
    urls, requires = built
    fresh, table = Environment(tmp_path / "venv"), make_table("binary", rows=300)
    command = fresh.bin / "tabverdict"
    table.to_csv("churn.csv", index=False)
    init = [command, "init", "churn.csv", "--target", "outcome", "--dir", "churn"]

    fresh.borrow(requires, [])
    fresh.install(f"tabverdict @ {urls[source]}")
    for package in ("torch", "lightgbm", "dvc", "sklearn"):
        result = fresh.run(fresh.bin / "python", "-c", f"import {package}", check=False)
        assert f"No module named '{package}'" in result.stderr
    model = binary_project / workspace.model_file("blend")
    fresh.run(command, "predict", model, "churn.csv", "-o", "scores.csv")
    expected = tabverdict.load(model).predict(table)["probability_yes"]
    assert list(pd.read_csv("scores.csv")["probability_yes"]) == pytest.approx(list(expected))
    refusal = fresh.run(*init, check=False)
    assert refusal.returncode == 2
    assert refusal.stderr.startswith("tabverdict: `init` needs the extra tabverdict[train]")
    assert not Path("churn").exists()

    fresh.borrow(requires, ["train"])
    fresh.copy_script("dvc")
    fresh.install(f"tabverdict[train] @ {urls[source]}")
    section = "model" if network == "ndtf" else network
    settings = QUICK | {"roster": f"{{gbt: {{section: gbt}}, {network}: {{section: {section}}}}}"}
    said = fresh.run(*init, *(f"--set={key}={value}" for key, value in settings.items())).stdout
    # Whoever has not activated the environment needs only to paste what init suggests.
    fresh.run("sh", "-c", said.rpartition("then run: ")[2])
    assert Path("churn", workspace.page).is_file()
    fresh.run(command, "predict", f"churn/models/{network}.onnx", "churn.csv", "-o", "new.csv")
    assert len(pd.read_csv("new.csv")) == len(table)
