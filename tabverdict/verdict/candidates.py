"""Where the finished candidates lie."""

from collections.abc import Iterable
from pathlib import Path

from tabverdict.io import workspace
from tabverdict.models.registry import BASELINE


def candidate_folders(roster: Iterable[str]) -> dict[str, Path]:
    """The baseline first. It follows the roster, as DVC leaves a removed model's folder behind."""
    names = [BASELINE, *sorted(set(roster) - {BASELINE})]
    return {name: workspace.CALIBRATED / name for name in names} | {"blend": workspace.BLEND}
