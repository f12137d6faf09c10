"""AdamW for dense and sparse gradients alike.

torch's own optimisers refuse one kind or the other, and the first one built imports dynamo,
which takes longer than a small table's training.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

EPSILON = 1e-8


@dataclass(frozen=True)
class Group:
    """Parameters that share a multiple of the learning rate and a decoupled decay."""

    parameters: Sequence[Tensor]
    rate_scale: float
    weight_decay: float


@dataclass(frozen=True)
class _Slot:
    """What one update reads and writes."""

    value: Tensor
    mean: Tensor
    square: Tensor
    steps: Tensor


class AdamW:
    """Rows that a sparse gradient leaves out stay as they are: no momentum and no decay."""

    def __init__(self, groups: list[Group], betas: tuple[float, float] = (0.9, 0.95)) -> None:
        self._betas = betas
        self._groups = [(group, [_new_slot(p) for p in group.parameters]) for group in groups]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients and clear them."""
        for group, slots in self._groups:
            updates, gradients, copies = [], [], []
            for slot in slots:
                gradient, slot.value.grad = slot.value.grad, None
                if gradient is None:
                    continue
                if gradient.is_sparse:
                    rows, gradient = _summed_rows(gradient)
                    value, mean, square = (x.index_select(0, rows) for x in _tables(slot))
                    touched = _Slot(value, mean, square, slot.steps)
                    copies.append((slot, rows, touched))
                    slot = touched
                updates.append(slot)
                gradients.append(gradient)
            if updates:
                self._update(updates, gradients, rate * group.rate_scale, group.weight_decay)
            for slot, rows, touched in copies:
                for table, part in zip(_tables(slot), _tables(touched), strict=True):
                    table.index_copy_(0, rows, part)

    def _update(
        self, slots: list[_Slot], gradients: list[Tensor], rate: float, weight_decay: float
    ) -> None:
        steps = [slot.steps for slot in slots]
        torch._foreach_add_(steps, 1)
        torch._fused_adamw_(
            [slot.value for slot in slots],
            gradients,
            [slot.mean for slot in slots],
            [slot.square for slot in slots],
            [],
            steps,
            lr=rate,
            beta1=self._betas[0],
            beta2=self._betas[1],
            weight_decay=weight_decay,
            eps=EPSILON,
            amsgrad=False,
            maximize=False,
        )


def _new_slot(parameter: Tensor) -> _Slot:
    steps = torch.zeros((), device=parameter.device)
    return _Slot(parameter, torch.zeros_like(parameter), torch.zeros_like(parameter), steps)


def _tables(slot: _Slot) -> tuple[Tensor, Tensor, Tensor]:
    return slot.value, slot.mean, slot.square


def _summed_rows(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows of a sparse gradient, and the total for each."""
    gradient = gradient.coalesce()
    return gradient.indices()[0], gradient.values()
