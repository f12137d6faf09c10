"""How often is the verdict inconclusive? Run the pipeline on each table, at default settings.

    python -m benchmarks.outcomes FOLDER... [--keep PROJECTS]

The folders are those of `benchmarks.accuracy`. Stages run in this process, on one thread.
"""

import argparse
import contextlib
import json
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tabverdict.errors import InputError
from tabverdict.io.documents import read_yaml
from tabverdict.io.workspace import Workspace
from tabverdict.project.init import init
from tabverdict.project.params import TEMPLATE, Params, read_params
from tabverdict.project.runner import load_script

STAGES = read_yaml(TEMPLATE / "dvc.yaml")["stages"]


def run_stages(workspace: Workspace, params: Params, first: str = "validate") -> dict:
    """As `dvc repro` would from the stage `first` on, without the imports. Returns the metrics."""
    names = list(STAGES)
    for name in names[names.index(first) :]:
        for model in params.roster if "foreach" in STAGES[name] else [""]:
            for output in STAGES[name].get("do", STAGES[name])["outs"]:
                if isinstance(output, str):
                    path = workspace.root / output.replace("${key}", model)
                    shutil.rmtree(path, ignore_errors=True)
            with contextlib.redirect_stdout(sys.stderr):
                load_script(name).run(workspace, params, *filter(None, [model]))
    return json.loads(workspace.metrics.read_bytes())


def verdict_on(folder: Path, workspace: Workspace, **options) -> dict:
    """The holdout is the test table, which no stage scores, so that all other rows are judged."""
    task = json.loads((folder / "task.json").read_bytes())
    with contextlib.redirect_stdout(sys.stderr):
        init(
            folder / "train.parquet",
            task["target"],
            workspace.root,
            task["task"],
            time=task["time"],
            test=folder / "holdout.parquet",
            settings=["threads=1"],
            **options,
        )
    return run_stages(workspace, read_params(workspace.params))["verdict"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--keep", type=Path, help="leave the projects in this folder")
    options = parser.parse_args()
    outcomes: Counter[str] = Counter()
    for folder in map(Path.resolve, options.folders):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                verdict = verdict_on(folder, Workspace(Path(options.keep or scratch, folder.name)))
            except InputError as error:
                verdict = {"outcome": "refused", "reason": str(error)}
        outcomes[verdict["outcome"]] += 1
        print(json.dumps({"table": folder.name, **verdict}), flush=True)
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main()
