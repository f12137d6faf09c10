"""A server on loopback, under more work than it can take and with clients that stall."""

import asyncio
import json
import socket
import threading
import time
from contextlib import ExitStack

import pytest
import uvicorn

from tabverdict.server import connection, workload
from tabverdict.server.answers import MAX_BODY_BYTES, Refusal
from tabverdict.server.app import build_app
from tabverdict.server.run import serve
from tabverdict.server.versions import Versions
from tests.toy_models import COLUMNS

ROW = dict.fromkeys(COLUMNS)
HEAD = b"POST /predict HTTP/1.1\r\nhost: test\r\ncontent-length: %d\r\n\r\n"


def connect(port, sent):
    client = socket.create_connection(("127.0.0.1", port), timeout=30)
    client.sendall(sent)
    return client


def test_held_uploads_get_arrays_refused_while_single_rows_and_health_go_on(server):
    array = json.dumps([ROW] * 1_000)
    unfinished = HEAD % MAX_BODY_BYTES + b" " * (MAX_BODY_BYTES - 1_000)

    def post_until(status):
        deadline = time.monotonic() + 10
        while (response := server.post("/predict", content=array)).status_code != status:
            assert time.monotonic() < deadline, response.status_code
        return response

    with ExitStack() as clients:
        for _ in range(workload.MAX_HELD_BYTES // MAX_BODY_BYTES):
            clients.enter_context(connect(server.base_url.port, unfinished))
            for _ in range(50):  # Each is a turn of the event loop, in which the upload is read.
                assert server.get("/health").status_code == 200
        assert post_until(503).headers["Retry-After"] == "1"
        assert server.post("/predict", json=ROW).status_code == 200
    post_until(200)


def test_jobs_past_the_limit_are_refused_and_few_run_at_once():
    release, threads = threading.Event(), set()

    def job():
        threads.add(threading.get_ident())
        return release.wait(30)

    async def flood():
        work = workload.Workload()
        waiting = [asyncio.create_task(work.in_thread(job)) for _ in range(workload.MAX_JOBS)]
        await asyncio.sleep(0.2)
        try:
            assert len(threads) <= workload.THREADS
            with pytest.raises(Refusal, match="busy"):
                await work.in_thread(job)
        finally:
            release.set()
        return [*await asyncio.gather(*waiting), await work.in_thread(job)]

    assert all(asyncio.run(flood()))


def test_stalled_uploads_refuse_nobody_and_do_not_outlive_sigterm(serving, model_path):
    with serving(model_path) as server, ExitStack() as clients:
        for _ in range(60):
            stalled = connect(server.base_url.port, HEAD % MAX_BODY_BYTES + b"[")
            clients.enter_context(stalled)
        assert server.post("/predict", json=[ROW] * 1_000).status_code == 200
        server.process.terminate()
        server.process.wait(15)
        assert stalled.recv(1_000).startswith(b"HTTP/1.1 408")
        assert "Traceback" not in server.log.read_text()


def test_connections_outlast_a_load_balancers_60_seconds(model_path, monkeypatch):
    configs = []
    monkeypatch.setattr(uvicorn.Server, "run", lambda self, sockets: configs.append(self.config))
    serve(model_path, "127.0.0.1", 0, no_auth=False)
    assert configs[0].timeout_keep_alive > 60


def test_a_request_that_stalls_times_out_and_an_idle_connection_does_not(model_path, monkeypatch):
    monkeypatch.setattr(connection, "READ_SECONDS", 0.3)
    app = build_app(Versions(model_path), None)
    config = uvicorn.Config(app, http=connection.TimedConnection, log_config=None)
    server, health = uvicorn.Server(config), b"GET /health HTTP/1.1\r\nhost: test\r\n\r\n"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            with connect(port, health) as idle:
                for part in (b"POST /pre", HEAD % 100 + b"{"):
                    with connect(port, part) as stalled:
                        assert stalled.makefile("rb").read().startswith(b"HTTP/1.1 408")
                idle.sendall(health.replace(b"host:", b"connection: close\r\nhost:"))
                assert idle.makefile("rb").read().count(b"200 OK") == 2
        finally:
            server.should_exit = True
            thread.join()
