"""Finished projects that all tests share. Copy one before changing it."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from tests.projects import make_table, run, start_project


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One for all xdist workers. Name one in TABVERDICT_TEST_PROJECTS to keep it between runs."""
    if kept := os.environ.get("TABVERDICT_TEST_PROJECTS"):
        return Path(kept)
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


def finished_project(shared_folder, kind, *options, settings=None):
    folder = shared_folder / f"{kind}-project"
    with FileLock(shared_folder / f"{kind}.lock"):
        if not (folder / "reports" / "report.html").exists():
            shutil.rmtree(folder, ignore_errors=True)
            start_project(folder, make_table(kind), *options, settings=settings)
            run("dvc", "repro", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def binary_project(shared_folder):
    return finished_project(shared_folder, "binary")


@pytest.fixture(scope="session")
def multiclass_project(shared_folder):
    return finished_project(shared_folder, "multiclass", settings={"model.routing": "hard"})


@pytest.fixture(scope="session")
def regression_project(shared_folder):
    """Split by time."""
    return finished_project(shared_folder, "regression", "--time", "joined")
