"""Bound the work in progress, so that a busy server refuses requests and stays alive."""

import asyncio
from collections.abc import Callable
from functools import partial
from http import HTTPStatus

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from tabverdict.server.answers import MAX_BODY_BYTES, Answer, Refusal

MAX_HELD_BYTES = 4 * MAX_BODY_BYTES
MAX_JOBS = 128
THREADS = 2
"""Reading rows holds Python's lock, so more threads would only starve the event loop."""
SMALL_BODY_BYTES = 16_384
RETRY_AFTER_SECONDS = 1


class Workload:
    """Used on the event loop alone, so its counts need no lock."""

    def __init__(self) -> None:
        self._held_bytes = self._jobs = 0
        self._threads = asyncio.Semaphore(THREADS)

    async def run(self, request: Request, score: Callable[[bytes], Answer], slow: bool) -> Answer:
        """Read the body and score it.

        Bytes count as they arrive, so a stalled upload holds no more than it has sent.
        """
        received, size = [], 0
        try:
            _limit_size(int(request.headers.get("content-length", 0)))
            async for part in request.stream():
                received.append(part)
                size += len(part)
                self._held_bytes += len(part)
                _limit_size(size)
                if self._held_bytes > MAX_HELD_BYTES and size > SMALL_BODY_BYTES:
                    raise _busy()
            body = b"".join(received)
            received.clear()
            # Handing a single small row to a thread would cost more than scoring it.
            if size <= SMALL_BODY_BYTES and body.startswith(b"{") and not slow:
                return score(body)
            return await self.in_thread(partial(score, body))
        except ClientDisconnect:
            raise Refusal(HTTPStatus.BAD_REQUEST, "The body was cut short.") from None
        finally:
            self._held_bytes -= size

    async def in_thread(self, job: Callable[[], Answer]) -> Answer:
        if self._jobs >= MAX_JOBS:
            raise _busy()
        self._jobs += 1
        try:
            async with self._threads:
                return await run_in_threadpool(job)
        finally:
            self._jobs -= 1


def _busy() -> Refusal:
    return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "The server is busy. Send this again shortly.")


def _limit_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        message = f"The body is over {MAX_BODY_BYTES // 2**20} MiB. Send fewer rows at a time."
        raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
