"""Ten history features beside the same windows in Polars, and one row over HTTP with history.

Each side runs on one thread in a process of its own, from a table in memory in order of time to
features in that order. Times are CPU seconds. Polars is not a dependency: install it anywhere on
PYTHONPATH.
"""

import argparse
import http.client
import json
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.serving import running
from tabverdict.table.durations import DAY
from tabverdict.table.history import HistorySpec, Past
from tabverdict.table.schema import ColumnSpec, HistoryFeature

ROWS_PER_SERIES = 25
TRAINING_ROWS, REQUESTS = 10_000, 2_000
FEATURES = {
    "last": {"stat": "last", "of": "y"},
    "second": {"stat": "last", "of": "y", "lag": 2},
    "mean_14": {"stat": "mean", "of": "y", "window": "14d"},
    "mean_28": {"stat": "mean", "of": "y", "window": "28d"},
    "mean_91": {"stat": "mean", "of": "y", "window": "91d"},
    "mean": {"stat": "mean", "of": "y"},
    "sum_14": {"stat": "sum", "of": "amount", "window": "14d"},
    "sum_28": {"stat": "sum", "of": "amount", "window": "28d"},
    "count_28": {"stat": "count", "window": "28d"},
    "elapsed": {"stat": "elapsed"},
}


def make_table(rows: int, shape: str) -> pa.Table:
    """A typed table. Each series has a row a week: on one day, or for events at any second."""
    generator = np.random.default_rng(0)
    week, series = np.divmod(np.arange(rows), rows // ROWS_PER_SERIES)
    at = 1.7e9 + week * 7.0 * DAY
    if shape == "events":
        at += generator.integers(0, 7 * DAY, rows)
    order = np.argsort(at, kind="stable")
    names = pa.array([f"s{number}" for number in generator.permutation(series.max() + 1)])
    amount = generator.lognormal(size=rows)
    y = amount + series[order] % 7 + generator.normal(size=rows)
    return pa.table(
        {"at": at[order], "series": names.take(series[order]), "amount": amount, "y": y}
    )


def ours(table: pa.Table) -> dict[str, np.ndarray]:
    types = {"at": "time", "series": "category", "amount": "number", "y": "number"}
    spec = HistorySpec(
        time="at",
        horizon=None,
        gap=0,
        delayed=["y"],
        features={name: HistoryFeature(**x, by=["series"]) for name, x in FEATURES.items()},
        columns={name: ColumnSpec(type=kind) for name, kind in types.items()},
    )
    return Past(spec, table).features(table)


def polars(table: pa.Table) -> dict[str, np.ndarray]:
    """Sorted once, then rolled in groups, which is faster than `rolling_mean_by(...).over()`."""
    import polars as pl

    y, at = pl.col("y"), pl.col("at")
    frame = pl.from_arrow(table).with_row_index().with_columns(at.cast(pl.Int64))
    frame = frame.with_columns(pl.col("series").cast(pl.Categorical).to_physical())
    frame = frame.sort("series", "at")
    found = frame.select(
        "index",
        last=y.shift().over("series"),
        second=y.shift(2).over("series"),
        mean=(y.cum_sum() / y.cum_count()).shift().over("series"),
        elapsed=at.diff().over("series"),
    )
    for days in (14, 28, 91):
        wanted = {
            f"mean_{days}": y.mean(),
            f"sum_{days}": pl.col("amount").sum(),
            f"count_{days}": pl.len(),
        }
        windows = frame.rolling("at", period=f"{days * DAY}i", closed="left", group_by="series")
        rolled = windows.agg(**{name: x for name, x in wanted.items() if name in FEATURES})
        found = found.hstack(rolled.drop("series", "at"))
    found = found.sort("index")
    return {name: found[name].cast(pl.Float64).to_numpy() for name in FEATURES}


def timed(side, table: Path, out: Path) -> tuple[float, float]:
    """CPU seconds, and the process's peak in GiB."""
    pa.set_cpu_count(1)
    side(make_table(100, "events"))  # Imports are not timed.
    rows = pq.read_table(table)
    started = time.process_time()
    features = side(rows)
    seconds = time.process_time() - started
    np.savez(out, **features)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def compare(table: Path) -> list[tuple[float, float]]:
    results, outs = [], [table.with_name(f"{side}.npz") for side in ("ours", "polars")]
    for side, out in zip((ours, polars), outs, strict=True):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results.append(pool.submit(timed, side, table, out).result())
    with np.load(outs[0]) as found, np.load(outs[1]) as expected:
        for name in FEATURES:
            np.testing.assert_allclose(found[name], expected[name], 1e-7, 1e-7, err_msg=name)
    return results


def dated(table: pa.Table) -> pa.Table:
    return table.set_column(0, "at", table["at"].cast(pa.int64()).cast(pa.timestamp("s")))


def one_row_over_http(table: pa.Table, shape: str, folder: Path) -> str:
    """One request at a time, to the default `gbt` trained on a small table of the same kind."""
    from tabverdict.project.params import default_params
    from tests.projects import workspace
    from tests.stages import lay_table, run_script

    with chdir(folder):
        training = dated(make_table(TRAINING_ROWS, shape)).to_pandas()
        keys = {"time": "at", "series": ["series"], "history": FEATURES}
        lay_table(training, "regression", {"series": {"role": "id"}}, **keys)
        params = default_params({"threads": 1})
        for stage in ("validate", "split", "audit", "features", "train gbt", "calibrate gbt"):
            name, *model = stage.split()
            run_script(name, params, *model)
        file = workspace.model_file("gbt").absolute()
    pq.write_table(dated(table), history := folder / "history.parquet")
    at = np.datetime64(int(table["at"][-1].as_py()) + DAY, "s")
    names = table["series"].take(np.random.default_rng(0).integers(len(table), size=REQUESTS))
    bodies = [json.dumps({"at": str(at), "series": x, "amount": 1.5}) for x in names.to_pylist()]
    with running("tabverdict", "serve", file, "--history", history, "--port") as (server, port):
        connection, durations = http.client.HTTPConnection("127.0.0.1", port), []
        before = sum(server.cpu_times()[:2])
        for body in bodies:
            started = time.perf_counter()
            connection.request("POST", "/predict", body.encode())
            answer = json.load(connection.getresponse())
            durations.append(time.perf_counter() - started)
            assert "prediction" in answer, answer
        cpu = (sum(server.cpu_times()[:2]) - before) / REQUESTS
        memory = server.memory_info().rss / 2**30
    median, slow = np.quantile(durations, [0.5, 0.95]) * 1e3
    return (
        f"One row over HTTP with {len(table):,} rows of history: median {median:.2f} ms, p95 "
        f"{slow:.2f} ms, {cpu * 1e3:.2f} ms of the server's CPU. It holds {memory:.2f} GiB."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[500_000, 5_000_000])
    parser.add_argument("--shape", choices=["events", "panel"], default="events")
    parser.add_argument("--no-http", action="store_true")
    options = parser.parse_args()
    os.environ["POLARS_MAX_THREADS"] = "1"
    print("| Rows | Series | tabverdict (s) | Polars (s) | Ratio | Peak GiB | Polars' |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for rows in options.rows:
            table = make_table(rows, options.shape)
            pq.write_table(table, path := Path(folder) / "table.parquet")
            (seconds, peak), (peer, peer_peak) = compare(path)
            print(
                f"| {rows:,} | {rows // ROWS_PER_SERIES:,} | {seconds:.2f} | {peer:.2f} "
                f"| {seconds / peer:.2f} | {peak:.2f} | {peer_peak:.2f} |",
                flush=True,
            )
        if not options.no_http:
            print(one_row_over_http(table, options.shape, Path(folder)))


if __name__ == "__main__":
    main()
