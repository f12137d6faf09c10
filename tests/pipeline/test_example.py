"""The checkout is itself a project, for the flights example."""

from pathlib import Path

import pytest

from tabverdict.io.documents import read_yaml
from tabverdict.project.params import TEMPLATE
from tests.projects import run

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["dvc.yaml", "params.yaml"])
def test_the_example_runs_the_pipeline_and_defaults_that_users_get(name):
    """As committed, since an experiment leaves its settings in the working tree."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs the repository's history")
    copy, original = (
        run("git", "show", f"HEAD:{path}", cwd=ROOT).stdout
        for path in (name, f"tabverdict/project/template/{name}")
    )
    assert copy == original, f"Run `cp tabverdict/project/template/{name} .` and commit it."


def test_no_stage_depends_on_the_test_rows():
    stages = [
        stage.get("do", stage) for stage in read_yaml(TEMPLATE / "dvc.yaml")["stages"].values()
    ]
    assert any("work/test.parquet" in stage["outs"] for stage in stages)
    sealed = {"work", "work/test.parquet", "work/sides"}
    assert not sealed & {x for s in stages for x in s.get("deps", [])}
