"""One column, or just whether it is missing, nearly gives the target away."""

from collections.abc import Iterator

import numpy as np

from tabverdict.audit.findings import Finding, Severity, leak_remedy
from tabverdict.audit.probe import probe_explained
from tabverdict.audit.sample import Study, Subject

# Shares of the target's variance that one column explains.
MISSINGNESS_WARNS, MISSINGNESS_BLOCKS = 0.3, 0.75
CLASS_WARNS, CLASS_BLOCKS = 0.5, 0.98
VALUE_WARNS, VALUE_BLOCKS = 0.8, 0.99
# Between warning and blocking, an easy table differs from a leak in that its other columns
# predict well too. A noisy flag is less likely to be honest than a measurement is.
FLAG_SUSPECT, MEASUREMENT_SUSPECT = 0.8, 0.9
FLAG_VALUES = 12
EASY_TABLE = 0.55


def missingness_gives_target(study: Study) -> Iterator[Finding]:
    for subject in study.features:
        if not subject.missing.any():
            continue
        explained = study.explained(subject.missing.astype(np.int8))
        if explained >= MISSINGNESS_WARNS:
            yield Finding(
                code="missingness_gives_target",
                severity="block" if explained >= MISSINGNESS_BLOCKS else "warn",
                columns=[subject.name],
                message=(
                    f"Just whether {subject.name!r} is missing explains {explained:.0%} of the "
                    "target's variation, as when a field is filled in after the outcome."
                ),
                remedy=leak_remedy("missingness_gives_target", subject.name),
            )


def column_gives_target(study: Study) -> Iterator[Finding]:
    regression = study.schema.task.kind == "regression"
    warns, blocks = (VALUE_WARNS, VALUE_BLOCKS) if regression else (CLASS_WARNS, CLASS_BLOCKS)
    strong = [subject for subject in study.features if subject.strength.explained >= warns]
    strong.sort(key=lambda subject: -subject.strength.explained)
    suspects = set() if regression else {s.name for s in strong if _is_suspect(s)}
    others = None
    if any(s.name in suspects and s.strength.explained < blocks for s in strong):
        others = probe_explained(study, [s for s in study.features if s.name not in suspects])

    for subject in strong:
        explained = subject.strength.explained
        message = f"{subject.name!r} alone explains {explained:.1%} of the target's variation"
        severity: Severity = "block" if explained >= blocks else "warn"
        if others is not None and subject.name in suspects:
            message += f", and the weaker columns together {max(others, 0):.0%}"
            severity = "block" if others < EASY_TABLE else severity
        # A target that trends with time is not given away by the time: the split sees to that.
        if severity == "block" and subject.name == study.split.time:
            severity = "warn"
        if severity == "block" and study.is_lagged_target(subject):
            message += "; it looks like the target's previous value"
            severity = "warn"
        yield Finding(
            code="column_gives_target",
            severity=severity,
            columns=[subject.name],
            message=f"{message}.",
            remedy=leak_remedy("column_gives_target", subject.name),
        )


def _is_suspect(subject: Subject) -> bool:
    is_flag = len(subject.level_sizes) <= FLAG_VALUES or subject.column.type == "text"
    return subject.strength.explained >= (FLAG_SUSPECT if is_flag else MEASUREMENT_SUSPECT)
