"""Tell series or groups whose targets differ in level from bands that were cut from the target.

Both explain nearly all of its variance. But bands never overlap and leave no gap between them,
while the ranges of groups overlap or lie apart.
"""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from tabverdict.audit.checks.keys import repeated_keys
from tabverdict.audit.sample import AuditSample, SampledColumn

ROWS_IN_A_GROUP = 3
FEWEST_BANDS = 3
# The least share of rows within their own band, and of neighbouring bands that meet. A target
# with clusters leaves gaps between its bands too.
LIKELY_BANDS, CERTAIN_BANDS = (0.95, 0.5), (0.999, 0.25)
WIDE_GAP = 2
"""In units of the distance between neighbouring targets within a level."""
COPY_CORRELATION = 0.9


def gives_group_level(sample: AuditSample, column: SampledColumn) -> bool:
    """Whether it names such groups, or is constant within them, as a shop's floor area is."""
    keys = [key.column for key in repeated_keys(sample) if key.determines(column)]
    return any(_names_groups(sample, each) for each in [column, *keys])


def is_cut_from_target(sample: AuditSample, column: SampledColumn) -> bool:
    return _has_groups(column) and _are_bands(sample, column, *CERTAIN_BANDS)


def _has_groups(column: SampledColumn) -> bool:
    most = np.count_nonzero(~column.missing) / ROWS_IN_A_GROUP
    return bool(FEWEST_BANDS <= len(column.level_sizes) - column.missing.any() <= most)


def _names_groups(sample: AuditSample, column: SampledColumn) -> bool:
    if not _has_groups(column) or not (column.spec.type == "category" or column.is_whole):
        return False
    if column.is_whole and column.name != sample.schema.entity:
        # Codes come in any order. A number that rises with the target is a rounded copy of it.
        order = spearmanr(column.numbers[~column.missing], sample.target[~column.missing])
        if abs(order.statistic) > COPY_CORRELATION:
            return False
    return not _are_bands(sample, column, *LIKELY_BANDS)


def _are_bands(
    sample: AuditSample, column: SampledColumn, within_band: float, meeting: float
) -> bool:
    rows = pd.DataFrame({"level": column.levels, "target": sample.target})[~column.missing]
    rows["band"] = rows.groupby("level")["target"].transform("median")
    rows = rows.sort_values(["target", "band"])
    in_place = rows["band"] == np.sort(rows["band"])
    if in_place.mean() < within_band:
        return False
    bands = rows[in_place].groupby("band")["target"].agg(["min", "max", "nunique"])
    low, high, count = bands.to_numpy().T
    widths, steps = high - low, count - 1
    gaps = (low[1:] - high[:-1]) * (steps[1:] + steps[:-1])
    return bool(
        np.sum(gaps <= WIDE_GAP * (widths[1:] + widths[:-1]))
        >= max(meeting * len(gaps), FEWEST_BANDS - 1)
    )
