"""torch's AdamW, extended to sparse gradients. Its SparseAdam has no weight decay."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

BETAS = (0.9, 0.95)


class AdamW(torch.optim.AdamW):
    """Rows that a sparse gradient leaves out stay as they are: no momentum and no decay."""

    def __init__(self, groups: list[dict[str, Any]], rate: float) -> None:
        super().__init__(groups, rate, BETAS, fused=True)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for table in group["params"]:
                if table.grad is not None and table.grad.is_sparse:
                    self._step_rows(table, table.grad.coalesce(), group)
                    table.grad = None
        super().step()

    def _step_rows(self, table: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        if not (state := self.state[table]):
            state["step"] = torch.zeros((), device=table.device)
            state["moments"] = torch.zeros_like(table), torch.zeros_like(table)
        rows, tables = gradient.indices()[0], (table, *state["moments"])
        values, means, squares = ([whole.index_select(0, rows)] for whole in tables)
        options = {key: group[key] for key in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
        options |= {"beta1": BETAS[0], "beta2": BETAS[1], "fused": True}
        adamw(values, [gradient.values()], means, squares, [], [state["step"]], **options)
        for whole, (touched,) in zip(tables, (values, means, squares), strict=True):
            whole.index_copy_(0, rows, touched)
