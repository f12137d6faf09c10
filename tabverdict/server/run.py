"""`tabverdict serve`."""

import ipaddress
import logging
import os
import socket
from collections.abc import Sequence
from pathlib import Path

import uvicorn

from tabverdict.errors import InputError
from tabverdict.server.app import build_app
from tabverdict.server.connection import KEEP_ALIVE_SECONDS, TimedConnection
from tabverdict.server.history_file import HistoryFile
from tabverdict.server.versions import Versions

TOKEN_VARIABLE = "TABVERDICT_TOKEN"
SHUTDOWN_SECONDS = 20


def serve(
    source: Path,
    host: str,
    port: int,
    no_auth: bool,
    history: Path | None = None,
    settings: Sequence[str] = (),
) -> None:
    token = bearer_token(host, no_auth)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    app = build_app(Versions(source, HistoryFile(history, settings)), token)
    with _listen(host, port) as listener:
        shown = f"[{host}]" if ":" in host else host
        print(f"Listening on http://{shown}:{listener.getsockname()[1]} (see /docs)", flush=True)
        config = uvicorn.Config(
            app,
            http=TimedConnection,
            ws="none",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            access_log=False,  # It would hold whatever callers put in a query string.
            log_level="warning",
            server_header=False,
        )
        uvicorn.Server(config).run(sockets=[listener])


def bearer_token(host: str, no_auth: bool) -> str | None:
    """The token that callers must send. One that is set applies on any address."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token or no_auth or _is_loopback(host)):
        raise InputError(
            f"Other machines could reach {host!r}. Set {TOKEN_VARIABLE} to a secret that callers "
            "must send, or pass --no-auth to serve without one."
        )
    return token or None


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen there: {error}. Try another --host or --port.") from None
    # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
