"""No library may report on the user. These run without a network, so nothing can leave."""

import os
import shutil
import subprocess
import sys

import pytest
from dvc.repo import Repo

from tests.projects import ENVIRONMENT
from tests.toy_models import make_frame, write_model

OFFLINE = ["unshare", "--map-root-user", "--net"]
PREDICT = ["-m", "tabverdict", "predict", "model.onnx", "rows.csv", "-o", "scores.csv"]


@pytest.fixture
def offline(tmp_path):
    """Run Python as a new user would, and list what it leaves in the home folder."""
    if not shutil.which("unshare") or subprocess.run([*OFFLINE, "true"]).returncode:
        pytest.skip("needs unshare")
    (home := tmp_path / "home").mkdir()
    write_model(tmp_path / "model.onnx")
    make_frame(300, seed=0).to_csv(tmp_path / "rows.csv", index=False)
    kept = {name: os.environ[name] for name in ("PYTHONPATH", "LANG") if name in os.environ}

    def run(*arguments, **variables):
        environment = kept | {"PATH": ENVIRONMENT["PATH"], "HOME": str(home)} | variables
        command = [*OFFLINE, sys.executable, *arguments]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
        return [path.relative_to(home).as_posix() for path in home.rglob("*") if path.is_file()]

    yield run
    shutil.rmtree(home)


@pytest.mark.parametrize(
    "arguments",
    [
        PREDICT,
        ["-c", "import tabverdict; tabverdict.load('model.onnx')"],
        ["-m", "tabverdict", "init", "rows.csv", "--target", "y", "--dir", "project"],
    ],
    ids=["predict", "import", "init"],
)
def test_no_device_id_or_event_is_stored(offline, arguments):
    assert offline(*arguments) == []


def test_a_user_who_asks_for_onnxruntimes_telemetry_gets_it(offline):
    assert any("Microsoft" in path for path in offline(*PREDICT, ORT_DISABLE_TELEMETRY="0"))


@pytest.mark.parametrize("chosen", [{}, {"analytics": True}])
def test_dvcs_analytics_go_off_in_a_repository_that_has_made_no_choice(offline, tmp_path, chosen):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    with Repo.init(str(tmp_path)) as repo, repo.config.edit() as config:
        config["core"] |= chosen
    offline("-m", "tabverdict", "init", "rows.csv", "--target", "y")
    committed = subprocess.check_output(["git", "show", "HEAD:.dvc/config"], cwd=tmp_path).lower()
    assert f"analytics = {bool(chosen)}".lower().encode() in committed
