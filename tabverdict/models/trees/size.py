"""Stop growing trees as soon as it is clear that no model file can hold them."""

import re
from dataclasses import dataclass

import lightgbm

from tabverdict.graph import require_room

BYTES_PER_LEAF = 139
"""In the graph and in LightGBM's text together, as measured on a large forest."""


def leaf_counts(model_text: str) -> list[int]:
    return [int(count) for count in re.findall(r"^num_leaves=(\d+)", model_text, re.MULTILINE)]


@dataclass
class SizeGuard:
    booster: lightgbm.Booster
    label: str
    last_round: int
    rounds: int = 0
    leaves: int = 0

    def check(self) -> None:
        """Count the leaves of the rounds since the last check."""
        self.leaves += sum(leaf_counts(self.booster.model_to_string(start_iteration=self.rounds)))
        self.rounds = self.booster.current_iteration()
        # A forest's trees are alike, so the first foretell the rest. Boosting may stop early.
        is_forest = self.booster.params.get("boosting") == "rf"
        growth = self.last_round / max(self.rounds, 1) if is_forest else 1
        require_room(self.leaves * growth * BYTES_PER_LEAF, self.label)
