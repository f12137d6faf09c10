"""Do the figures describe the files that ship? Train on generated tables, and test on fresh rows.

    python -m benchmarks.shipped [--runs 20] [--rows 3000] [--structures independent entities time]

Every run is a real pipeline at default settings but for the roster: features, training,
calibration, export and verdict. The model files then score fresh rows from the same process.
A table has six numbers, a 100-level and a 600-level category. Its signal mixes a smooth part, which
suits networks, with steps, which suit trees, in a share that varies from run to run, so that the
true gains fall on both sides of the margin.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import tabverdict
from benchmarks.outcomes import run_stages
from tabverdict.io.files import write_json
from tabverdict.io.workspace import Workspace
from tabverdict.metrics import LOWER_IS_BETTER, summarise
from tabverdict.project.params import default_params

STRUCTURES = ("independent", "entities", "time")
FRESH_ROWS, ENTITY_ROWS, MONTHS = 60_000, 10, 36
CAPACITY = 0.05


def draw(task: str, structure: str, rows: int, world: int, sample: int) -> pd.DataFrame:
    """`world` fixes the effects, and `sample` the rows. Under `time`, the base rate swings."""
    effects, random = np.random.default_rng(world), np.random.default_rng([world, sample])
    x, shock = random.normal(size=(6, rows)), np.zeros(rows)
    table = {"shop": random.integers(0, 600, rows), "region": random.integers(0, 100, rows)}
    if structure == "entities":
        table["customer"] = customer = random.integers(0, rows // ENTITY_ROWS, rows)
        x[:3], shock = x[:3, customer], 0.7 * random.normal(size=rows)[customer]
    if structure == "time":
        table["month"] = month = np.sort(random.integers(0, MONTHS, rows))
        shock = lfilter([0.7], [1, -0.6], random.normal(size=MONTHS))[month]
    smooth = x.T @ effects.normal(size=6) / 2.5 + 0.5 * x[0] * x[3]
    steps = 1.0 * (np.sin(4 * x[4]) > 0) * np.sign(x[1]) + (np.abs(x[5]) > 1)
    share = effects.uniform(0, 0.6)
    signal = 1.5 * ((1 - share) * smooth + share * steps) + shock
    signal += 0.8 * effects.normal(size=600)[table["shop"]]
    signal += 0.3 * effects.normal(size=100)[table["region"]]
    noisy = signal + random.logistic(size=rows) * (1 if task == "binary" else 0.5)
    numbers = {f"x{i}": values for i, values in enumerate(x)}
    return pd.DataFrame(table | numbers | {"y": 1 * (noisy > 2.5) if task == "binary" else noisy})


def lay_project(workspace: Workspace, table: pd.DataFrame, task: str) -> None:
    columns = {name: {"type": "number"} for name in table}
    columns |= {name: {"type": "category"} for name in ("shop", "region")}
    schema = {"files": {"table": "table.parquet"}, "target": {"column": "y", "task": task}}
    columns["y"] = {"type": "category" if task == "binary" else "number", "role": "target"}
    if task == "binary":
        schema["target"] |= {"labels": [0, 1], "positive": 1}
    for key, name, role in (("entity", "customer", "id"), ("time", "month", "ignore")):
        if name in table:
            schema[key], columns[name]["role"] = name, role
    write_json(workspace.schema, schema | {"columns": columns})
    table.to_parquet(workspace.data / "table.parquet")


def one_run(folder: Path, task: str, structure: str, rows: int, world: int, settings: dict) -> dict:
    """Under `time`, fresh rows come from another history, and are scored period by period."""
    workspace = Workspace(folder)
    lay_project(workspace, draw(task, structure, rows, world, 0), task)
    capacity = {"decision.capacity": CAPACITY} if task == "binary" else {}
    params = default_params({"threads": 1} | capacity | settings)
    reported = run_stages(workspace, params)
    verdict = reported["verdict"]
    metric = verdict["metric"]

    fresh = draw(task, structure, FRESH_ROWS, world, 1)
    periods = [fresh] if structure != "time" else [x for _, x in fresh.groupby(fresh["month"] // 2)]
    scores, promises = {}, {}
    for name in [*params.roster, "blend"]:
        model = tabverdict.load(workspace.model_file(name))
        found = model.predict(fresh)
        predicted = found[["probability_1" if task == "binary" else "prediction"]]
        each = [
            summarise(model.task, predicted.loc[x.index].to_numpy(), x["y"].to_numpy(float))[metric]
            for x in periods
        ]
        scores[name] = np.average(
            each, weights=[x["y"].sum() if task == "binary" else len(x) for x in periods]
        )
        if task == "binary":
            promises[name] = found["prediction"].mean() / CAPACITY
        else:
            promises[name] = (
                fresh["y"].between(found["prediction_low"], found["prediction_high"]).mean()
            )

    sign, base = -1 if metric in LOWER_IS_BETTER else 1, scores["gbt"]
    gains = {name: sign * (score - base) / base for name, score in scores.items() if name != "gbt"}
    margins = dict.fromkeys(gains, params.verdict.min_gain) | {
        "blend": params.verdict.blend_min_gain
    }
    return {
        "outcome": verdict["outcome"],
        "false_network": verdict["outcome"] == "network" and gains[verdict["champion"]] <= 0,
        "false_baseline": verdict["outcome"] == "baseline"
        and any(gains[x] >= margins[x] for x in gains),
        "true_gain": gains[verdict["challenger"]],
        "gain": [verdict[key] for key in ("gain_low", "gain", "gain_high")],
        "score_error": reported[verdict["champion"]][metric] / scores[verdict["champion"]] - 1,
        "promises": list(promises.values()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--tasks", nargs="+", default=["binary", "regression"])
    parser.add_argument("--structures", nargs="+", choices=STRUCTURES, default=STRUCTURES)
    parser.add_argument("--networks", nargs="+", choices=["mlp", "ndtf"], default=["mlp"])
    parser.add_argument("--first", type=int, default=0, help="the first run's seed")
    options = parser.parse_args()
    sections = {"gbt": "gbt", "mlp": "mlp", "ndtf": "model"}
    roster = {name: {"section": sections[name]} for name in ["gbt", *options.networks]}
    runs = []
    for world in range(options.first, options.first + options.runs):
        for task in options.tasks:
            for structure in options.structures:
                with tempfile.TemporaryDirectory() as scratch:
                    found = one_run(
                        Path(scratch), task, structure, options.rows, world, {"roster": roster}
                    )
                runs.append({"task": task, "structure": structure, "world": world} | found)
                print(json.dumps(runs[-1], default=float), flush=True)
    print(summary(pd.DataFrame(runs)))


def summary(runs: pd.DataFrame) -> str:
    """A promise is a file's flag rate over the capacity, or its intervals' coverage."""
    cases = runs.groupby(["task", "structure"])
    table = cases[["false_network", "false_baseline"]].sum().assign(runs=cases.size())
    table["inconclusive"] = cases["outcome"].agg(lambda x: (x == "inconclusive").sum())
    table["mean_score_error"] = cases["score_error"].mean()
    promises = runs.explode("promises").astype({"promises": float}).groupby(["task", "structure"])
    return table.join(promises["promises"].agg(["min", "mean", "max"])).round(3).to_string()


if __name__ == "__main__":
    main()
