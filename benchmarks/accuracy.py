"""Holdout loss and wall time of tabverdict and its peers, table by table in one run.

    python -m benchmarks.accuracy FOLDER... --peer lightgbm --peer autogluon=ENV/bin/python

Each FOLDER holds `train.parquet`, `holdout.parquet` and `task.json`, which gives the `task`, the
`target`, the `time` column or null, and a list of `text` columns.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

import tabverdict
from benchmarks.reading import TABVERDICT, call, timed
from tabverdict.io.workspace import Workspace

Result = dict[str, tuple[np.ndarray, float]]
"""For each system, its predictions and its seconds."""


def run_ours(folder: Path, task: dict, holdout: pd.DataFrame, threads: int, work: Path) -> Result:
    """A model's seconds are its training's, and the champion's are the whole run's."""
    target = task["target"]
    # With a test table, all training rows are learned from. It gets no true label.
    scrambled = np.random.default_rng(0).permutation(holdout[target].to_numpy())
    holdout.assign(**{target: scrambled}).to_parquet(work / "test.parquet")
    init = ["init", folder / "train.parquet", "--target", target, "--test", "test.parquet"]
    init += ["--set", f"threads={threads}", *(["--time", task["time"]] if task["time"] else [])]
    seconds = timed(lambda: call(*TABVERDICT, *init, cwd=work))[0]
    seconds += timed(lambda: call("dvc", "repro", cwd=work))[0]

    costs = json.loads(Workspace(work).cost.read_bytes())
    training = {model: costs[model]["training_s"] for model in ("gbt", "mlp", "ndtf", "blend")}
    wanted = [f"probability_{label}" for label in sorted(holdout[target].unique())]
    wanted = ["prediction"] if task["task"] == "regression" else wanted
    new = holdout.drop(columns=target)
    return {
        model: (tabverdict.load(Workspace(work).model_file(model)).predict(new)[wanted], taken)
        for model, taken in (training | {"champion": seconds}).items()
    }


def run_peer(entry: str, folder: Path, threads: int, work: Path) -> Result:
    peer, _, python = entry.partition("=")
    out = work / "peer.npz"
    command = [python or sys.executable, "-m", "benchmarks.peers", peer, folder, str(threads), out]
    subprocess.run(command, stdout=sys.stderr, check=True)
    with np.load(out) as saved:
        return {peer: (saved["predictions"], float(saved["seconds"]))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--peer", action="append", default=[], metavar="NAME[=PYTHON]")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    print("table,system,loss,seconds")
    for folder in map(Path.resolve, options.folders):
        task = json.loads((folder / "task.json").read_bytes())
        holdout = pd.read_parquet(folder / "holdout.parquet")
        with tempfile.TemporaryDirectory() as scratch:
            results = run_ours(folder, task, holdout, options.threads, Path(scratch))
            for entry in options.peer:
                results |= run_peer(entry, folder, options.threads, Path(scratch))
        loss = root_mean_squared_error if task["task"] == "regression" else log_loss
        for system, (predictions, seconds) in results.items():
            value = loss(holdout[task["target"]], predictions)
            print(f"{folder.name},{system},{value:.6g},{seconds:.1f}", flush=True)


if __name__ == "__main__":
    main()
