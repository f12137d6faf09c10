"""Small tables, and projects that real git and DVC have run on them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from tabverdict.io.workspace import Workspace

workspace = Workspace()
"""Of the current folder. Its paths are relative, so they can follow another project's too."""

QUICK = {
    "threads": 1,
    "split.folds": 2,
    "gbt.max_rounds": 60,
    "mlp.epochs": 6,
    "mlp.width": 16,
    "model.epochs": 6,
    "model.n_ensembles": 4,
    "model.input_dropout": 0,
}
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "DVC_NO_ANALYTICS": "1",
    **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
}
WORDS = ["the", "parcel", "came", "on", "a", "rainy", "day", "Größe", "was", "blue", "and", "we"]


def make_table(kind, rows=1200, seed=0):
    """Customers with a column of each type that a CSV holds. The target is `outcome`."""
    random = np.random.default_rng(seed)
    shop, pleased = random.integers(0, 40, rows), random.random(rows) < 0.5
    remarks = [
        " ".join([*random.choice(WORDS, random.integers(4, 10)), "lovely" if glad else "awful"])
        for glad in pleased
    ]
    table = pd.DataFrame(
        {
            "customer_id": [f"C{number:06}" for number in random.permutation(rows)],
            "amount": random.lognormal(3, 0.6, rows).round(2),
            "age": np.where(random.random(rows) < 0.1, np.nan, random.integers(18, 80, rows)),
            "member": random.random(rows) < 0.3,
            "plan": random.choice(["basic", "plus", "pro"], rows, p=[0.5, 0.3, 0.2]),
            "shop": [f"shop-{number}" for number in shop],
            "joined": pd.Timestamp("2023-01-01")
            + pd.to_timedelta(random.integers(0, 500, rows), "D"),
            "remark": remarks,
        }
    )
    signal = 1.5 * np.log(table["amount"] / 20) + (table["plan"] == "pro") - table["member"]
    signal = (signal + np.sin(shop) - pleased).to_numpy(float)
    noisy = signal + random.logistic(size=rows) * 0.7
    outcomes = {
        "binary": np.where(noisy > 0.3, "yes", "no"),
        "multiclass": np.array(["low", "middle", "high"])[np.digitize(noisy, [-1.2, 0.3])],
        "regression": (20 * np.exp(signal / 2) * random.gamma(20, 1 / 20, rows)).round(2),
    }
    return table.assign(outcome=outcomes[kind])


def run(*command, cwd, check=True, environment=None):
    """Run a command as a user would, with this interpreter's scripts on the PATH."""
    result = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=os.environ | ENVIRONMENT | (environment or {}),
        capture_output=True,
        text=True,
    )
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def start_project(folder, table, *options, settings=None):
    """`tabverdict init` with quick settings, from a CSV beside the new folder."""
    source = folder.parent / f"{folder.name}-source" / "table.csv"
    source.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(source, index=False)
    overrides = [f"--set={key}={value}" for key, value in (QUICK | (settings or {})).items()]
    arguments = [source, "--target", "outcome", "--dir", folder, *overrides, *options]
    run("tabverdict", "init", *arguments, cwd=folder.parent)
    return folder
