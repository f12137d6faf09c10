"""Cross-fitted selection: no row helps to choose the candidate or checkpoint that scores it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tabverdict.arrays import Bools, Floats
from tabverdict.models.learner import best_checkpoint, stopping_point
from tabverdict.split.plan import Plan
from tabverdict.task import Task


@dataclass(frozen=True)
class Choice:
    candidate: str
    step: int


class Selection:
    def __init__(
        self, plan: Plan, task: Task, target: Floats, weight: Floats, unit: Floats | float = 1
    ) -> None:
        """`target` and `weight` are those of `plan.validation_rows`.

        An error of one in a row's target stands for an error of `unit` in the table's.
        """
        self._loss_unit = unit if task.loss == "mae" else unit**2
        self._plan, self._task, self._target, self._weight = plan, task, target, weight
        bounds = np.cumsum([0, *(len(fold.validation) for fold in plan.folds)])
        self.spans = [slice(start, stop) for start, stop in pairwise(bounds)]
        # Row i weighs the rows that select for cross-fitting fold i. The last row weighs them all.
        self._selectors = np.zeros((len(plan.cross_fitting) + 1, len(target)))
        for selectors, fold in zip(self._selectors, plan.cross_fitting, strict=False):
            selectors[fold.train] = weight[fold.train]
        self._selectors[-1] = weight
        self._selectors /= np.maximum(self._selectors.sum(axis=1, keepdims=True), 1e-300)
        self._selectors *= self._loss_unit
        self._curves: dict[str, tuple[list[int], Floats]] = {}

    def selectors(self, fold: int) -> Floats:
        """Each selection's weights on a fold's validation rows, for early stopping."""
        weights = self._selectors[:, self.spans[fold]]
        return weights[weights.any(axis=1)]

    def add(
        self, candidate: str, traces: list[dict[int, Floats]], patience: int | None = None
    ) -> None:
        """`traces` has each fold's scores by checkpoint. A fold that stopped keeps its last."""
        longest = max(traces, key=len)
        steps = list(longest)
        pooled = np.zeros((len(self._selectors), len(steps)))
        for span, trace in zip(self.spans, traces, strict=True):
            sums = [self._selectors[:, span] @ self._losses(x, span) for x in trace.values()]
            for total, curve in zip(pooled, np.transpose(sums), strict=True):
                # The fit may have gone on for other rows' sake, which this selection must not see.
                last = stopping_point(steps, curve, patience)
                seen = curve if last is None else curve[: last + 1]
                total += np.pad(seen, (0, len(steps) - len(seen)), "edge")
        self._curves[candidate] = steps, np.nan_to_num(pooled, nan=np.inf, posinf=np.inf)

    def choices(self, among: list[str] | None = None) -> list[Choice]:
        """One for each cross-fitting fold, and last that of all validation rows, which ships."""
        names = [name for name in self._curves if among is None or name in among]
        choices = []
        for selectors in range(len(self._selectors)):
            name = min(names, key=lambda name: self._curves[name][1][selectors].min())
            steps, losses = self._curves[name]
            choices.append(Choice(name, steps[best_checkpoint(losses[selectors])]))
        return choices

    def rows_by_choice(self, choices: list[Choice]) -> list[tuple[int, Choice, Bools]]:
        """For each fold and choice, a mask of the fold's validation rows that take that choice.

        Rows that are never scored take the first fold's choice, which they made themselves.
        """
        distinct = list(dict.fromkeys(choices[:-1]))
        taken = np.zeros(len(self._target), np.int8)
        for fold, choice in zip(self._plan.cross_fitting, choices, strict=False):
            taken[fold.validation] = distinct.index(choice)
        return [
            (fold, distinct[number], taken[span] == number)
            for fold, span in enumerate(self.spans)
            for number in np.unique(taken[span])
        ]

    def curve(self, candidate: str) -> tuple[list[int], list[float]]:
        steps, losses = self._curves[candidate]
        finite = np.isfinite(losses[-1])
        return np.array(steps)[finite].tolist(), [*map(self._readable, losses[-1][finite])]

    def loss(self, scores: Floats) -> float:
        """Log loss, RMSE or MAE over the scored rows."""
        scored = self._plan.scored
        losses = (self._losses(scores, slice(None)) * self._loss_unit)[scored]
        return self._readable(float(np.average(losses, weights=self._weight[scored])))

    def _losses(self, scores: Floats, span: slice) -> Floats:
        target = self._target[span]
        return self._task.row_losses(self._task.predictions(scores[: len(target)]), target)

    def _readable(self, mean_loss: float) -> float:
        return float(f"{np.sqrt(mean_loss) if self._task.loss == 'rmse' else mean_loss:.6g}")
