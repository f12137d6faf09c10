"""A real two-node cluster that never reaches beyond 127.0.0.1."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

# Ray reads these when it is imported.
os.environ |= {
    # Otherwise Ray swaps 127.0.0.1 for the address from which it could reach a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.3",
    # One process fewer for each team, and patience with a machine that runs other tests too.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "300",
    # torch would ask DNS for the name of 127.0.0.1.
    "RES_OPTIONS": "attempts:0",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}


@pytest.fixture(scope="module")
def cluster():
    import ray

    # Not under pytest's folder, whose path is too long for a socket.
    folder = tempfile.mkdtemp(prefix="ray")
    command = [sys.executable, Path(__file__).with_name("loopback_cluster.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(command, env=os.environ | {"RAY_TMPDIR": folder}, **pipes) as nodes,
        pytest.MonkeyPatch.context() as patch,
    ):
        address = nodes.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        patch.setenv("RAY_ADDRESS", address)
        try:
            yield address
        finally:
            ray.shutdown()
    shutil.rmtree(folder, ignore_errors=True)
