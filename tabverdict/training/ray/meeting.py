"""Where a team's workers exchange small values. Gradients and histograms go directly."""

import asyncio
from typing import Any


class Meeting:
    """Runs as a Ray actor. Ray Train has a broadcast and a barrier, but no gather."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._round: tuple[dict[int, Any], asyncio.Event] = ({}, asyncio.Event())
        self._results: dict[int, Any] = {}

    async def gather(self, rank: int, value: Any) -> list[Any]:
        values, complete = self._round
        values[rank] = value
        if len(values) == self._workers:
            self._round = ({}, asyncio.Event())
            complete.set()
        await complete.wait()
        return [values[worker] for worker in range(self._workers)]

    async def hand_in(self, rank: int, result: Any) -> None:
        self._results[rank] = result

    async def results(self) -> list[Any]:
        return [self._results[worker] for worker in range(self._workers)]
