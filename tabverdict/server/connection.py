"""Time limits on a connection. uvicorn limits idling between requests, but not reading."""

import asyncio
import math
from time import monotonic

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

KEEP_ALIVE_SECONDS = 75
"""Load balancers reuse a connection for 60 s, and answer 502 if it was closed under them."""
READ_SECONDS = 20
READ_SECONDS_AT_SHUTDOWN = 2
CHECK_SECONDS = 0.5
"""A timer for each request would add a tenth to the time that one row takes."""

_REASON = b'{"error":"The request took too long to arrive."}'
TIMEOUT_ANSWER = (
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-type: application/json\r\n"
    b"content-length: %d\r\n\r\n%s" % (len(_REASON), _REASON)
)


class TimedConnection(HttpToolsProtocol):
    """A request must arrive whole, headers and body, within `READ_SECONDS` of its first byte."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._read_by = monotonic() + KEEP_ALIVE_SECONDS
        self._check()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._read_by = monotonic() + READ_SECONDS

    def on_message_complete(self) -> None:
        super().on_message_complete()
        # The rest of a body that was already refused cancels uvicorn's own idle timer.
        refused = self.cycle and self.cycle.response_complete
        self._read_by = monotonic() + KEEP_ALIVE_SECONDS if refused else math.inf

    def shutdown(self) -> None:
        super().shutdown()
        if self._read_by < math.inf:
            self._read_by = monotonic() + READ_SECONDS_AT_SHUTDOWN

    def timeout_keep_alive_handler(self) -> None:
        # Closing would wait for ever on a client that does not read its answer.
        self.transport.abort()

    def _check(self) -> None:
        if self.transport.is_closing():
            return
        if monotonic() < self._read_by:
            self.loop.call_later(CHECK_SECONDS, self._check)
            return
        if not (self.cycle and self.cycle.response_started):
            self.transport.write(TIMEOUT_ANSWER)
        self.transport.abort()
