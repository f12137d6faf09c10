"""Time NDTF beside DeepTab's, with the same tree shapes and threads.

    python -m benchmarks.ndtf --deeptab-python ENV/bin/python

A training step is forward, penalty, backward and optimiser. Each side runs in its own interpreter,
so this file imports either package only where it is used.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

INPUTS, TRAINING_ROWS, PREDICTED_ROWS = 32, 256, 1024
PUBLISHED = {
    "n_ensembles": 12,
    "min_depth": 4,
    "temperature": 0.1,
    "node_sampling": 0.3,
    "lamda": 0.3,
    "penalty_factor": 1e-8,
}
RATE = 1e-3
SECONDS_EACH = 0.5
DRAWS = 4
"""Forests for each depth. Their sizes vary tenfold, so the table gives the means."""


def median_ms(call: Callable[[], object]) -> float:
    call()
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS_EACH:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def time_network(
    network: torch.nn.Module,
    forward: Callable[[torch.Tensor], tuple[torch.Tensor, Any]],
    predict: Callable[[torch.Tensor], object],
    optimiser: torch.optim.Optimizer,
) -> dict[str, float]:
    def step() -> None:
        x = torch.randn(TRAINING_ROWS, INPUTS)
        scores, penalty = forward(x)
        label = (x[:, :1] * x[:, 1:2] > 0).float()
        (binary_cross_entropy_with_logits(scores, label) + penalty).backward()
        optimiser.step()
        optimiser.zero_grad()

    step_ms = median_ms(step)
    network.eval()
    with torch.no_grad():
        predict_ms = median_ms(lambda: predict(torch.randn(PREDICTED_ROWS, INPUTS)))
    return {"step": step_ms, "predict": predict_ms}


def time_ours(max_depth: int) -> tuple[dict[str, list[float]], dict[str, float]]:
    """The shapes that were drawn, in DeepTab's terms, and the times."""
    from tabverdict.io.documents import read_yaml
    from tabverdict.models.networks.ndtf import NdtfSettings
    from tabverdict.models.networks.neural_trees.forest import NeuralForest
    from tabverdict.models.networks.optimiser import AdamW

    defaults = read_yaml(Path("tabverdict/project/template/params.yaml"))["model"]
    # DeepTab's max_depth is exclusive.
    changes = {"max_depth": max_depth - 1, "interaction_width": None, "routing": "hard"}
    forest = NeuralForest(NdtfSettings(**defaults | PUBLISHED | changes), INPUTS, 1)
    optimiser = AdamW([{"params": forest.parameters(), "weight_decay": 0}], RATE)
    trees = forest.trees
    widest_first = trees.widths.argsort(descending=True)
    shapes = {
        "input_dimensions": (trees.widths - 1)[widest_first].tolist(),
        "depths": trees.depths[widest_first].tolist(),
        "temperatures": trees.temperatures[widest_first].tolist(),
    }
    return shapes, time_network(forest, forest, forest, optimiser)


def time_deeptab(shapes: dict[str, list[float]]) -> dict[str, float]:
    from deeptab.architectures.ndtf import NDTF
    from deeptab.configs.models.ndtf_config import NDTFConfig

    columns: tuple[dict[str, Any], ...] = ({"x": {"dimension": INPUTS}}, {}, {})
    network = NDTF(columns, 1, NDTFConfig(**PUBLISHED), **shapes)
    optimiser = torch.optim.Adam(network.parameters(), RATE)

    return time_network(
        network,
        lambda x: network.penalty_forward([x], [], []),
        lambda x: network([x], [], []),
        optimiser,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deeptab-python", default=sys.executable)
    parser.add_argument("--max-depths", type=int, nargs="+", default=[8, 12, 16])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--shapes", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    if options.shapes:
        print(json.dumps([time_deeptab(shapes) for shapes in options.shapes]))
        return

    print("| DeepTab's max_depth | Nodes | Work | DeepTab, ms | Ours, ms | Speed-up |")
    print("|---|---|---|---|---|---|")
    for max_depth in options.max_depths:
        torch.manual_seed(0)
        shapes, ours = zip(*(time_ours(max_depth) for _ in range(DRAWS)), strict=True)
        command = [options.deeptab_python, "-m", "benchmarks.ndtf", "--shapes", json.dumps(shapes)]
        reply = subprocess.check_output([*command, "--threads", str(options.threads)])
        theirs = json.loads(reply.splitlines()[-1])
        nodes = sum(2**depth - 1 for forest in shapes for depth in forest["depths"]) // DRAWS
        for work, rows in [("step", TRAINING_ROWS), ("predict", PREDICTED_ROWS)]:
            peer, own = (statistics.fmean(t[work] for t in times) for times in (theirs, ours))
            print(
                f"| {max_depth} | {nodes:,} | {work}, {rows:,} rows | {peer:.1f} | {own:.2f} "
                f"| {peer / own:.0f}x |"
            )


if __name__ == "__main__":
    main()
