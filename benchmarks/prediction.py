"""Time a project's model files beside LightGBM, YDF and CatBoost, from raw values.

    python -m benchmarks.prediction PROJECT --peer-python ENV/bin/python

PROJECT has been through `dvc repro`. Each peer fits 300 trees on the same rows and columns, at its
defaults otherwise. Peers are spared some work: they get times as numbers, and no text or vectors.
LightGBM refuses strings, so its time includes making them categories.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

TREES, ROWS, SINGLE_ROWS = 300, 20_000, 200
SECONDS_EACH = 0.5
LABEL = "label"
Times = dict[str, float]


def median_us(call: Callable[[Any], object], arguments: Sequence[Any]) -> float:
    call(arguments[0])
    times: list[float] = []
    deadline = time.perf_counter() + SECONDS_EACH
    for argument in itertools.cycle(arguments):
        start = time.perf_counter()
        call(argument)
        times.append(time.perf_counter() - start)
        if len(times) >= 5 and start > deadline:
            break
    return 1e6 * statistics.median(times)


def measure(
    one: Callable[[Any], object], rows: Sequence[Any], many: Callable[[Any], object], frame: Any
) -> Times:
    return {"one": median_us(one, rows), "batch": median_us(many, [frame]) / len(frame)}


def time_lightgbm(x: pd.DataFrame, y: pd.Series, kind: str, threads: int) -> Times:
    import lightgbm

    categories = dict.fromkeys(x.select_dtypes(exclude="number"), "category")
    classes = {"num_class": int(y.max()) + 1} if kind == "multiclass" else {}
    params = {"objective": kind, "verbose": -1, "num_threads": threads, **classes}
    model = lightgbm.train(params, lightgbm.Dataset(x.astype(categories), y), TREES)

    def predict(frame: pd.DataFrame) -> object:
        return model.predict(frame.astype(categories), num_threads=threads)

    return measure(predict, [x.iloc[[row]] for row in range(min(SINGLE_ROWS, len(x)))], predict, x)


def time_ydf(x: pd.DataFrame, y: pd.Series, kind: str, threads: int) -> Times:
    import ydf

    ydf.verbose(0)
    task = ydf.Task.REGRESSION if kind == "regression" else ydf.Task.CLASSIFICATION
    learner = ydf.GradientBoostedTreesLearner(
        label=LABEL, task=task, num_trees=TREES, early_stopping="NONE", num_threads=threads
    )
    model = learner.train(x.assign(**{LABEL: y if kind == "regression" else y.astype(int)}))

    def predict(data: object) -> object:
        return model.predict(data, num_threads=threads)

    records = x.head(SINGLE_ROWS).to_dict("records")
    rows = [{name: [cell] for name, cell in record.items()} for record in records]
    return measure(predict, rows, predict, x)


def time_catboost(x: pd.DataFrame, y: pd.Series, kind: str, threads: int) -> Times:
    import catboost

    learner = catboost.CatBoostRegressor if kind == "regression" else catboost.CatBoostClassifier
    model = learner(iterations=TREES, thread_count=threads, verbose=0, allow_writing_files=False)
    model.fit(x, y, cat_features=list(x.select_dtypes(exclude="number")))
    score = model.predict if kind == "regression" else model.predict_proba

    def predict(data: object) -> object:
        return score(data, thread_count=threads)

    return measure(predict, x.head(SINGLE_ROWS).to_numpy().tolist(), predict, x)


PEERS = {"LightGBM": time_lightgbm, "YDF": time_ydf, "CatBoost": time_catboost}


def time_peers(table: Path, kind: str, threads: int) -> dict[str, Times]:
    x = pd.read_parquet(table)
    y = x.pop(LABEL)
    x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), object))
    return {name: time_peer(x, y, kind, threads) for name, time_peer in PEERS.items()}


def compare(project: Path, peer_python: str, threads: int) -> dict[str, Times]:
    from tabverdict.runtime.model import Model
    from tabverdict.table.schema import read_schema

    schema = read_schema(project / "data/schema.yaml")
    models = {
        path.name: Model.open(path, threads=threads)
        for path in sorted(project.glob("models/*.onnx"))
    }
    columns = models["gbt.onnx"].card.columns
    plain = [name for name, column in columns.items() if column.type not in ("text", "vector")]
    typed = pd.read_parquet(project / "work/split/development.parquet").head(ROWS)
    table = typed[plain].set_axis([f"f{i}" for i in range(len(plain))], axis=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        table.assign(**{LABEL: typed[schema.target.column]}).to_parquet(path)
        command = [peer_python, "-m", "benchmarks.prediction", str(path), "--threads", str(threads)]
        reply = subprocess.check_output([*command, "--as-peer", schema.target.task])
    times: dict[str, Times] = json.loads(reply.splitlines()[-1])

    source = project / "data" / schema.files.table
    read = pd.read_parquet if source.suffix == ".parquet" else pd.read_csv
    frame = read(source).head(len(typed))
    rows = frame.head(SINGLE_ROWS).to_dict("records")
    for name, model in models.items():
        times[name] = measure(model.predict_one, rows, model.predict, frame)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path, nargs="?", default=Path())
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--as-peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        print(json.dumps(time_peers(options.project, options.as_peer, options.threads)))
        return

    times = compare(options.project, options.peer_python, options.threads)
    ours = times["gbt.onnx"]
    print("| Model | One row, us | Over gbt.onnx | Batch, us a row | Over gbt.onnx |")
    print("|---|---|---|---|---|")
    for name, taken in times.items():
        print(
            f"| {name} | {taken['one']:.0f} | {taken['one'] / ours['one']:.1f}x "
            f"| {taken['batch']:.2f} | {taken['batch'] / ours['batch']:.2f}x |"
        )


if __name__ == "__main__":
    main()
