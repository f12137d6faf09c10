"""One model's figures on the judged rows."""

import numpy as np

from tabverdict.arrays import Floats, Ints
from tabverdict.calibration.threshold import realised_values
from tabverdict.metrics import confusion, summarise
from tabverdict.models.records import OutOfFold
from tabverdict.verdict.rows import Rows

VALUE_ROWS = 1000
"""Money is stated for this many rows."""

Figures = dict[str, float | None]


def take(result: OutOfFold, positions: Ints) -> OutOfFold:
    return OutOfFold(**{name: x[:, positions] for name, x in vars(result).items() if x is not None})


def value_terms(rows: Rows, result: OutOfFold, seed: int) -> Floats:
    """The terms whose mean is the metric `value`."""
    assert rows.values is not None and result.flagged is not None
    return VALUE_ROWS * realised_values(rows.values, rows.target, result.flagged[seed])


def _seed_figures(rows: Rows, result: OutOfFold, seed: int, precision: float) -> Figures:
    found = summarise(rows.task, result.predictions[seed], rows.target, rows.weight, precision)
    if result.flagged is not None:
        outcomes = confusion(rows.target, result.flagged[seed], 2, rows.weight)
        hits, flagged, positives = outcomes[1, 1], outcomes[:, 1].sum(), outcomes[1].sum()
        found["flagged"] = flagged / outcomes.sum()
        found["precision"] = hits / flagged if flagged else None
        found["recall"] = hits / positives if positives else None
        if rows.values is not None:
            found["value"] = float(np.average(value_terms(rows, result, seed), weights=rows.weight))
    if result.interval is not None:
        low, high = result.interval[seed].T
        inside = (low <= rows.target) & (rows.target <= high)
        found["coverage"] = np.average(inside, weights=rows.weight)
    return found


def figures(rows: Rows, result: OutOfFold, precision: float) -> Figures:
    """Every metric that applies, averaged over the seeds that define it."""
    seeds = [_seed_figures(rows, result, i, precision) for i in range(len(result.predictions))]
    defined = {name: [x for seed in seeds if (x := seed[name]) is not None] for name in seeds[0]}
    return {name: float(np.mean(found)) if found else None for name, found in defined.items()}
