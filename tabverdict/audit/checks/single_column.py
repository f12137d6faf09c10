"""One column, or just whether it is missing, nearly gives the target away."""

from collections.abc import Iterator

import numpy as np

from tabverdict.audit.checks.groups import gives_group_level, is_cut_from_target
from tabverdict.audit.findings import Finding, Severity, leak
from tabverdict.audit.quick_model import quick_explained
from tabverdict.audit.sample import AuditSample, SampledColumn

# Shares of the target's variance that one column explains.
MISSINGNESS_WARNS, MISSINGNESS_BLOCKS = 0.3, 0.75
CLASS_WARNS, CLASS_BLOCKS = 0.5, 0.98
VALUE_WARNS, VALUE_BLOCKS = 0.8, 0.99
BANDS_BLOCK = 0.5
# Between warning and blocking, an easy table differs from a leak in that its other columns
# predict well too. A noisy flag is less likely to be legitimate than a measurement is.
FLAG_SUSPECT, MEASUREMENT_SUSPECT = 0.8, 0.9
FLAG_VALUES = 12
EASY_TABLE = 0.55


def missingness_gives_target(sample: AuditSample) -> Iterator[Finding]:
    for column in sample.features:
        if not column.missing.any():
            continue
        explained = sample.explained(column.missing.astype(np.int8))
        if explained >= MISSINGNESS_WARNS:
            message = (
                f"Just whether {column.name!r} is missing explains {explained:.0%} of the "
                "target's variation, as when a field is filled in after the outcome."
            )
            severity: Severity = "block" if explained >= MISSINGNESS_BLOCKS else "warn"
            yield leak("missingness_gives_target", severity, message, column.name)


def column_gives_target(sample: AuditSample) -> Iterator[Finding]:
    regression = sample.is_regression
    warns, blocks = (VALUE_WARNS, VALUE_BLOCKS) if regression else (CLASS_WARNS, CLASS_BLOCKS)
    bands = {
        column.name
        for column in sample.features
        if regression and column.strength.explained >= BANDS_BLOCK
        if is_cut_from_target(sample, column)
    }
    strong = [s for s in sample.features if s.strength.explained >= warns or s.name in bands]
    strong.sort(key=lambda column: -column.strength.explained)
    suspects = set() if regression else {s.name for s in strong if _is_suspect(s)}
    others = None
    if any(s.name in suspects and s.strength.explained < blocks for s in strong):
        others = quick_explained(sample, [s for s in sample.features if s.name not in suspects])

    for column in strong:
        explained = column.strength.explained
        message = f"{column.name!r} alone explains {explained:.1%} of the target's variation"
        severity: Severity = "block" if explained >= blocks else "warn"
        if others is not None and column.name in suspects:
            message += f", and the weaker columns together {max(others, 0):.0%}"
            severity = "block" if others < EASY_TABLE else severity
        if column.name in bands:
            message += "; its values are bands of the target"
            severity = "block"
        elif severity == "block" and regression and gives_group_level(sample, column):
            message += "; it seems to tell apart series or groups that differ widely in level"
            severity = "warn"
        # A target that trends with time is not given away by the time: the split sees to that.
        if severity == "block" and column.name == sample.split.time:
            severity = "warn"
        if severity == "block" and sample.is_lagged_target(column):
            message += "; it looks like the target's previous value"
            severity = "warn"
        yield leak("column_gives_target", severity, f"{message}.", column.name)


def _is_suspect(column: SampledColumn) -> bool:
    is_flag = len(column.level_sizes) <= FLAG_VALUES or column.spec.type == "text"
    return column.strength.explained >= (FLAG_SUSPECT if is_flag else MEASUREMENT_SUSPECT)
