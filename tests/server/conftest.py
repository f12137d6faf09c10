import os
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import pytest

from tests.toy_models import write_model


class Server(httpx.Client):
    """A client of a real server on loopback."""

    def wait_until(self, **expected):
        deadline = time.monotonic() + 30
        while not expected.items() <= (state := self.get("/ready").json()).items():
            assert time.monotonic() < deadline, state
            time.sleep(0.05)


@pytest.fixture(scope="session")
def serving(tmp_path_factory):
    @contextmanager
    def serve(source, token="", options=()):
        log = tmp_path_factory.mktemp("server") / "log.txt"
        command = [sys.executable, "-m", "tabverdict", "serve", source, "--port", "0", *options]
        environment = os.environ | {"TABVERDICT_TOKEN": token}
        with (
            log.open("w") as errors,
            subprocess.Popen(
                command, env=environment, stdout=subprocess.PIPE, stderr=errors
            ) as process,
        ):
            try:
                announcement = process.stdout.readline().decode()
                assert announcement.startswith("Listening on http://127.0.0.1:"), log.read_text()
                with Server(
                    base_url=announcement.split()[2], timeout=60, trust_env=False
                ) as server:
                    server.log, server.process = log, process
                    yield server
            finally:
                process.terminate()

    return serve


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model") / "model.onnx", "binary", "trees")


@pytest.fixture(scope="session")
def server(serving, model_path):
    with serving(model_path) as running:
        yield running


@pytest.fixture
def releases(tmp_path):
    """Two versions that give different scores."""
    for version in (1, 2):
        write_model(tmp_path / "releases" / str(version) / "model.onnx", slope=version)
    return tmp_path / "releases"
