"""A real two-node cluster that never reaches beyond 127.0.0.1. Import this before Ray."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager

# Ray reads these when it is imported.
os.environ |= {
    # Otherwise Ray swaps 127.0.0.1 for the address from which it could reach a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.3",
    # One process fewer for each group, and patience with a machine that runs other tests too.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "300",
    "RAY_worker_niceness": "0",
    # torch would ask DNS for the name of 127.0.0.1.
    "RES_OPTIONS": "attempts:0",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}
os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())


class Nodes:
    def __init__(self, process):
        self.process, self.address = process, process.stdout.readline().strip()
        assert self.address.startswith("127.0.0.1:")

    def kill_second(self):
        print(file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"


@contextmanager
def two_nodes(cpus=1):
    # Not under pytest's folder, whose path is too long for a socket.
    folder = tempfile.mkdtemp(prefix="ray")
    command, environment = (
        [sys.executable, __file__, str(cpus)],
        os.environ | {"RAY_TMPDIR": folder},
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        yield Nodes(process)
    shutil.rmtree(folder, ignore_errors=True)


def _run_until_input_closes(cpus):
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # With the dashboard and usage statistics off, this process still asks cloud metadata addresses
    # where it is, and reports that statistics are off. No setting stops that, so it never starts.
    assert hasattr(Node, "start_api_server")
    Node.start_api_server = lambda *_, **__: None

    node = {"node_ip_address": "127.0.0.1", "num_cpus": cpus}
    cluster = Cluster()
    cluster.add_node(**node, include_dashboard=False, no_monitor=True)
    second = cluster.add_node(**node)
    print(cluster.address, flush=True)
    for _ in sys.stdin:
        cluster.remove_node(second, allow_graceful=False)
        print("done", flush=True)
    cluster.shutdown()


if __name__ == "__main__":
    _run_until_input_closes(int(sys.argv[1]))
