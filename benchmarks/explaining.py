"""Explanations: trees beside LightGBM's bare `pred_contrib`, and one row of every model."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import lightgbm
import pandas as pd

import tabverdict
from tabverdict.runtime.card import LIGHTGBM_KEY
from tabverdict.runtime.feeds import pack
from tabverdict.table.parsing.coerce import coerce_table, frame_table

REASONS = 3


def median_ms(call: Callable[[], object], repeats: int) -> float:
    call()
    durations = []
    for _ in range(repeats):
        started = time.process_time()
        call()
        durations.append(time.process_time() - started)
    return 1e3 * statistics.median(durations)


def measure(path: Path, frame: pd.DataFrame) -> str:
    model = tabverdict.load(path, threads=1)
    row, columns = frame.iloc[0].to_dict(), model.card.columns
    one = median_ms(lambda: model.predict_one(row, explain=REASONS), 30)
    text = model.scorer.session.get_modelmeta().custom_metadata_map.get(LIGHTGBM_KEY)
    if text is None:
        return f"| {path.stem} | {one:.2f} | | | |"
    batch = median_ms(lambda: model.predict(frame, explain=REASONS), 3)
    typed = coerce_table(frame_table(frame, columns), columns, model.card.read, "the table")
    (features,) = model.scorer.run(pack(typed, columns), ["tree_features"])
    booster = lightgbm.Booster(model_str=text)
    bare = median_ms(lambda: booster.predict(features, pred_contrib=True, num_threads=1), 3)
    return f"| {path.stem} | {one:.2f} | {batch:,.0f} | {bare:,.0f} | {batch / bare:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="CSV or Parquet")
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--rows", type=int, default=5_000)
    options = parser.parse_args()
    read = pd.read_parquet if options.table.suffix == ".parquet" else pd.read_csv
    frame = read(options.table).head(options.rows)
    print(f"CPU milliseconds on one thread, for {REASONS} reasons a row.\n")
    print(f"| Model | One row | {len(frame):,} rows from a frame | Bare pred_contrib | Ratio |")
    print("|---|--:|--:|--:|--:|")
    for path in options.models:
        print(measure(path, frame), flush=True)


if __name__ == "__main__":
    main()
