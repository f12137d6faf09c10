"""One class for each kind of target: binary, multiclass and regression.

Two arrays of shape [rows, task.width] recur everywhere. A *score* is a model's output before
calibration: logits, or the value itself. A *prediction* is the positive class's probability,
every class's probability, or the value. Targets are floats: a class's index, or the value.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from tabverdict.arrays import Floats

Kind = Literal["binary", "multiclass", "regression"]
Label = bool | int | str

SMALLEST_PROBABILITY = 1e-7
ABSOLUTE_ERRORS = ("mae", "wape")
"""The metrics that the median minimises."""


@dataclass(frozen=True)
class Task(ABC):
    classes: tuple[Label, ...] = ()
    """For a binary task, the negative label and then the positive one."""
    quantiles: tuple[float, ...] = ()
    """The levels, ascending, that a regression model predicts beside its value."""

    kind: ClassVar[Kind]
    objective: ClassVar[str]
    """What models minimise, under LightGBM's name for it."""
    loss: ClassVar[str]
    """The metric that reports that objective."""
    judges: ClassVar[tuple[str, ...]]
    """The metrics that can decide the verdict, the default first."""
    metrics: ClassVar[tuple[str, ...]]
    """The metrics that need predictions alone, in the order in which they are reported."""
    slice_metrics: ClassVar[tuple[str, ...]]
    """What the page shows for each slice, beside the judging metric."""
    tradeoff: ClassVar[str]
    """The name of the curve that sets one kind of error against another."""

    @property
    def outputs(self) -> list[str]:
        """The graph's outputs that make the prediction columns. The first holds predictions."""
        return ["probabilities"]

    @property
    def width(self) -> int:
        return 1

    @property
    def prediction_columns(self) -> list[str]:
        return ["prediction", *(f"probability_{label}" for label in self.classes)]

    def trained_for(self, metric: str) -> "Task":
        """The task with the loss that suits this judging metric."""
        return self

    def indicators(self, target: Floats) -> Floats:
        """The target as the prediction that would be perfect."""
        return target[:, None]

    def base_prediction(self, target: Floats, weight: Floats | None = None) -> Floats:
        """The best constant prediction, of shape [width]."""
        return np.asarray(np.average(self.indicators(target), axis=0, weights=weight))

    def claims(self, predictions: Floats, target: Floats) -> tuple[Floats, Floats]:
        """What a reliability diagram compares: each row's predicted and observed value."""
        return predictions[:, 0], target

    @abstractmethod
    def predictions(self, scores: Floats) -> Floats: ...

    @abstractmethod
    def scores(self, predictions: Floats) -> Floats:
        """The inverse of `predictions`."""

    @abstractmethod
    def row_losses(self, predictions: Floats, target: Floats) -> Floats:
        """Each row's log loss, squared error or absolute error."""


class Binary(Task):
    kind, objective, loss = "binary", "binary", "log_loss"
    judges = ("pr_auc", "roc_auc", "log_loss", "brier", "value")
    metrics = ("pr_auc", "roc_auc", "log_loss", "brier", "ece", "recall_at_precision")
    slice_metrics, tradeoff = ("flagged", "precision", "recall"), "precision_recall"

    def predictions(self, scores: Floats) -> Floats:
        return np.asarray(0.5 + 0.5 * np.tanh(scores / 2))

    def scores(self, predictions: Floats) -> Floats:
        safe = _clipped(predictions)
        return np.log(safe / (1 - safe))

    def row_losses(self, predictions: Floats, target: Floats) -> Floats:
        return _log_loss(np.where(target == 1, predictions[:, 0], 1 - predictions[:, 0]))


class Multiclass(Task):
    kind, objective, loss = "multiclass", "multiclass", "log_loss"
    judges = ("log_loss", "accuracy", "macro_f1")
    metrics = (*judges, "ece")
    slice_metrics, tradeoff = ("accuracy",), "confidence"

    @property
    def width(self) -> int:
        return len(self.classes)

    def indicators(self, target: Floats) -> Floats:
        return np.equal(target[:, None], np.arange(self.width)).astype(np.float64)

    def claims(self, predictions: Floats, target: Floats) -> tuple[Floats, Floats]:
        """The top probability, and whether its class was right."""
        return predictions.max(axis=1), (predictions.argmax(axis=1) == target).astype(np.float64)

    def predictions(self, scores: Floats) -> Floats:
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))

    def scores(self, predictions: Floats) -> Floats:
        return np.log(_clipped(predictions))

    def row_losses(self, predictions: Floats, target: Floats) -> Floats:
        return _log_loss(predictions[np.arange(len(target)), target.astype(np.intp)])


class Regression(Task):
    kind, objective, loss = "regression", "regression", "rmse"
    judges = metrics = ("rmse", "mae", "wape", "r2")
    slice_metrics, tradeoff = ("coverage",), "errors"

    @property
    def outputs(self) -> list[str]:
        return ["prediction", "interval", *(["quantiles"] if self.quantiles else [])]

    @property
    def prediction_columns(self) -> list[str]:
        quantiles = map(quantile_column, self.quantiles)
        return ["prediction", "prediction_low", "prediction_high", *quantiles]

    def predictions(self, scores: Floats) -> Floats:
        return scores

    def scores(self, predictions: Floats) -> Floats:
        return predictions

    def row_losses(self, predictions: Floats, target: Floats) -> Floats:
        return np.square(predictions[:, 0] - target)

    def trained_for(self, metric: str) -> Task:
        return MedianRegression(quantiles=self.quantiles) if metric in ABSOLUTE_ERRORS else self


class MedianRegression(Regression):
    objective, loss = "l1", "mae"

    def base_prediction(self, target: Floats, weight: Floats | None = None) -> Floats:
        return np.quantile(target, [0.5], weights=weight, method="inverted_cdf")

    def row_losses(self, predictions: Floats, target: Floats) -> Floats:
        return np.abs(predictions[:, 0] - target)


TASKS: dict[Kind, type[Task]] = {
    "binary": Binary,
    "multiclass": Multiclass,
    "regression": Regression,
}


def make_task(kind: Kind, classes: Iterable[Label] = (), quantiles: Iterable[float] = ()) -> Task:
    return TASKS[kind](tuple(classes), tuple(sorted(quantiles)))


def quantile_column(level: float) -> str:
    """In percent: 0.1 gives prediction_q10, and 0.025 gives prediction_q2_5."""
    return "prediction_q" + f"{100 * level:f}".rstrip("0").rstrip(".").replace(".", "_")


def _clipped(probabilities: Floats) -> Floats:
    return np.clip(probabilities, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)


def _log_loss(likelihood: Floats) -> Floats:
    return -np.log(np.maximum(likelihood, SMALLEST_PROBABILITY))
