"""Holdout loss on tables that run through time: with `--time` alone, with history, and mlforecast.

    python -m benchmarks.forecasting FOLDER... [--modes time history mlforecast]

The folders are those of `benchmarks.accuracy`, and `task.json` also lists the `series`. The holdout
follows the training rows, and is forecast in one go from their end. mlforecast must be installed
for its mode, and runs on the tables that have one row for each series and time.
"""

import argparse
import json
import math
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

import tabverdict
from benchmarks.outcomes import verdict_on
from tabverdict.io.workspace import Workspace

MODELS = ("gbt", "mlp", "ndtf", "blend", "champion")
USUAL_LAGS = {
    "D": ([1, 7, 14, 21, 28], [7, 28], ["dayofweek", "month", "dayofyear"]),
    "W": ([1, 2, 3, 4, 52], [4, 13], ["week", "month"]),
    "M": ([1, 2, 3, 12], [3, 12], ["month"]),
}
"""By frequency: the lags, the rolling means' windows, and the date's parts."""


def ours(folder, task, train, holdout, with_history):
    options = {}
    if with_history:
        days = (holdout[task["time"]].max() - train[task["time"]].max()) / pd.Timedelta(days=1)
        options = {"series": task["series"], "horizon": f"{math.ceil(days)}d"}
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch))
        verdict = verdict_on(folder, workspace, **options)
        new, past = holdout.drop(columns=task["target"]), train if with_history else None
        found = {
            x: tabverdict.load(workspace.model_file(x)).predict(new, history=past) for x in MODELS
        }
    column = 0 if task["task"] == "regression" else -1
    return {name: scores.iloc[:, column] for name, scores in found.items()}, verdict["outcome"]


def mlforecast(task, train, holdout):
    """Recursive LightGBM on lags. Gaps in a series are zeros, and a new one gets the mean."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean

    time, target = task["time"], task["target"]
    both = pd.concat([train, holdout], ignore_index=True)
    both["series"] = both.groupby(task["series"]).ngroup()
    times = pd.DatetimeIndex(np.unique(both[time]))
    frequency = pd.infer_freq(times)
    lags, windows, parts = USUAL_LAGS[frequency[0]]
    past, future = both[: len(train)], both[len(train) :]
    grid = past.pivot(index=time, columns="series", values=target)
    panel = grid.fillna(0).where(grid.notna().cummax()).stack().dropna().rename("y").reset_index()
    panel["key"] = panel["series"].astype("category")
    model = MLForecast(
        {"forecast": LGBMRegressor(verbosity=-1, n_jobs=1)},
        frequency,
        lags=lags,
        lag_transforms={1: [RollingMean(size) for size in windows]},
        date_features=parts,
    )
    model.fit(panel, "series", time, "y", static_features=["key"], dropna=False)
    forecast = model.predict(int((times > past[time].max()).sum()))
    forecast[time] = forecast[time].astype(future[time].dtype)
    return future.merge(forecast, "left", ["series", time])["forecast"].fillna(past[target].mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--modes", nargs="+", default=["time", "history", "mlforecast"])
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="mlforecast|utilsforecast|sklearn")
    for folder in map(Path.resolve, options.folders):
        task = json.loads((folder / "task.json").read_bytes())
        train, holdout = (pd.read_parquet(folder / f"{x}.parquet") for x in ("train", "holdout"))
        loss = root_mean_squared_error if task["task"] == "regression" else log_loss
        is_panel = task["series"] and not train.duplicated([*task["series"], task["time"]]).any()
        for mode in options.modes:
            if mode != "mlforecast":
                found, outcome = ours(folder, task, train, holdout, mode == "history")
            elif is_panel:
                found, outcome = {"mlforecast": mlforecast(task, train, holdout)}, None
            else:
                continue
            losses = {name: loss(holdout[task["target"]], x) for name, x in found.items()}
            print(
                json.dumps({"table": folder.name, "mode": mode, "outcome": outcome} | losses),
                flush=True,
            )


if __name__ == "__main__":
    main()
