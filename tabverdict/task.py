"""What differs between binary, multiclass and regression targets, behind one interface.

Two arrays of shape [rows, task.width] recur everywhere. A *score* is a model's output before
calibration: logits, or the value itself. A *prediction* is the positive class's probability,
every class's probability, or the value. Targets are floats: a class's index, or the value.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tabverdict.arrays import Floats

Kind = Literal["binary", "multiclass", "regression"]
Label = bool | int | str

SMALLEST_PROBABILITY = 1e-7


@dataclass(frozen=True)
class Task:
    kind: Kind
    classes: tuple[Label, ...] = ()
    """For a binary task, the negative label and then the positive one."""

    @property
    def width(self) -> int:
        return len(self.classes) if self.kind == "multiclass" else 1

    def indicators(self, target: Floats) -> Floats:
        """The target as the prediction that would be perfect."""
        if self.kind == "multiclass":
            return np.equal(target[:, None], np.arange(self.width)).astype(np.float64)
        return target[:, None]

    def predictions(self, scores: Floats) -> Floats:
        if self.kind == "binary":
            return np.asarray(0.5 + 0.5 * np.tanh(scores / 2))
        if self.kind == "multiclass":
            odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
            return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
        return scores

    def scores(self, predictions: Floats) -> Floats:
        """The inverse of `predictions`."""
        if self.kind == "regression":
            return predictions
        safe = np.clip(predictions, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        return np.log(safe / (1 - safe)) if self.kind == "binary" else np.log(safe)

    def base_prediction(self, target: Floats, weight: Floats | None = None) -> Floats:
        """The best constant prediction, of shape [width]."""
        return np.asarray(np.average(self.indicators(target), axis=0, weights=weight))

    def row_losses(self, predictions: Floats, target: Floats) -> Floats:
        """Each row's log loss or squared error."""
        if self.kind == "regression":
            return np.square(predictions[:, 0] - target)
        if self.kind == "binary":
            likelihood = np.where(target == 1, predictions[:, 0], 1 - predictions[:, 0])
        else:
            likelihood = predictions[np.arange(len(target)), target.astype(np.intp)]
        return -np.log(np.maximum(likelihood, SMALLEST_PROBABILITY))
