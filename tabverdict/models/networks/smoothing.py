"""A running average of a network's weights, which is what gets scored and shipped."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn

STEPS_BETWEEN_UPDATES = 4


class SmoothedWeights:
    """Averages over roughly the latest `share` of the steps so far.

    A noisy table's best epoch comes while the learning rate is still high, and the average takes
    out the jitter that the rest of the schedule would have.
    """

    def __init__(self, network: nn.Module, share: float) -> None:
        self._network, self._share, self._steps = network, share, 0
        self._live: list[Tensor] = []
        self._smooth: list[Tensor] = []

    def update(self) -> None:
        """Call at each step, while the parameters hold their gradients."""
        if not self._share:
            return
        if not self._steps:
            # A table with sparse gradients is too large to visit whole.
            parameters = self._network.parameters()
            self._live = [p.data for p in parameters if p.grad is not None and not p.grad.is_sparse]
            self._smooth = [weights.clone() for weights in self._live]
        self._steps += 1
        window = self._share * self._steps / STEPS_BETWEEN_UPDATES
        if window <= 1 or self._steps % STEPS_BETWEEN_UPDATES == 0:
            for smooth, live in zip(self._smooth, self._live, strict=True):
                smooth.lerp_(live, 1 / max(window, 1))

    @contextmanager
    def applied(self) -> Iterator[None]:
        kept = [weights.clone() for weights in self._live]
        self._load(self._smooth)
        yield
        self._load(kept)

    def _load(self, source: list[Tensor]) -> None:
        for weights, values in zip(self._live, source, strict=True):
            weights.copy_(values)
