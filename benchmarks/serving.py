"""Single-row requests under wrk: `tabverdict serve` beside FastAPI + pandas + LightGBM.

Each is one process on loopback, with no access log. The usual service has LightGBM's default
100 trees, fitted to the same table.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import pyarrow as pa

import tabverdict
from tabverdict.table.load import open_table, raw_batches, read_batches
from tabverdict.table.names import raw_names

TRAINING_ROWS = 20_000
WARM_UP_SECONDS = 2
REQUESTS_FOR_MEMORY = 100_000
SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = [====[%s]====]
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


@contextmanager
def running(*arguments: object) -> Iterator[tuple[psutil.Process, int]]:
    """Start a module whose last argument is a port, and wait until it listens."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", *map(str, arguments), str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while not listens(port):
                if process.poll() is not None:
                    raise SystemExit(f"{arguments[0]} did not start.")
                time.sleep(0.2)
            yield psutil.Process(process.pid), port
        finally:
            process.terminate()


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def load(port: int, script: Path, seconds: int, connections: int) -> list[float]:
    """Requests, then the duration, median and p99 in microseconds, then failures."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", str(script)]
    printed = subprocess.check_output([*command, f"http://127.0.0.1:{port}/predict"], text=True)
    return [float(figure) for figure in printed.splitlines()[-1].split()]


def measure(
    name: str, process: psutil.Process, port: int, script: Path, seconds: int, connections: int
) -> float:
    load(port, script, WARM_UP_SECONDS, connections)
    before = sum(process.cpu_times()[:2])
    requests, duration, median, p99, failures = load(port, script, seconds, connections)
    cpu = (sum(process.cpu_times()[:2]) - before) / requests * 1e6
    rate = requests / duration * 1e6
    print(
        f"| {name} | {rate:,.0f} | {median / 1e3:.1f} | {p99 / 1e3:.1f} | {cpu:,.0f} "
        f"| {failures:.0f} |"
    )
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("table", type=Path, help="the labelled table that the model learned from")
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--connections", type=int, default=16)
    options = parser.parse_args()

    card = tabverdict.load(options.model).card
    columns = card.columns | {card.target.column: card.target_column}
    needed = raw_names(columns)
    raw = raw_batches(open_table(options.table, card.read, needed), needed, options.table)
    typed = pa.concat_tables(x.typed for x in read_batches(raw, columns, card.read, card.target))
    frame = typed.to_pandas().dropna(subset=card.target.column).head(TRAINING_ROWS)
    row = frame.drop(columns=card.target.column).iloc[0].to_json()
    # Ours gets times as the text that callers send. The usual service is spared parsing them.
    times = {name: "datetime64[s]" for name, x in card.columns.items() if x.type == "time"}
    dated = json.loads(frame.head(1).astype(times).iloc[0].to_json(date_format="iso"))
    del dated[card.target.column]

    with tempfile.TemporaryDirectory() as scratch:
        script, table = Path(scratch, "post.lua"), Path(scratch, "table.parquet")
        frame.to_parquet(table)
        settings = script, options.seconds, options.connections
        print("| Service | Requests/s | Median ms | p99 ms | CPU us a request | Failed |")
        print("|---|--:|--:|--:|--:|--:|")

        script.write_text(SCRIPT % row, encoding="utf-8")
        usual = "benchmarks.usual_service", table, card.target.column, card.target.task
        with running(*usual) as (process, port):
            usual_rate = measure("FastAPI + pandas + LightGBM", process, port, *settings)

        script.write_text(SCRIPT % json.dumps(dated), encoding="utf-8")
        with running("tabverdict", "serve", options.model, "--port") as (process, port):
            rate = measure("tabverdict serve", process, port, *settings)
            before, requests = process.memory_info().rss, 0.0
            while requests < REQUESTS_FOR_MEMORY:
                requests += load(port, script, 5, options.connections)[0]
            after = process.memory_info().rss
    print(f"\n{rate / usual_rate:.1f}x the requests a second.")
    print(f"Memory over {requests:,.0f} more: {before / 2**20:.1f} to {after / 2**20:.1f} MiB.")


if __name__ == "__main__":
    main()
