"""Run as a script: two Ray nodes on 127.0.0.1, which last until standard input closes."""

import sys

from ray._private.node import Node
from ray.cluster_utils import Cluster

# With the dashboard and usage statistics off, this process still asks cloud metadata addresses
# where it is, and reports that statistics are off. No setting stops that, so it never starts.
assert hasattr(Node, "start_api_server")
Node.start_api_server = lambda *_, **__: None

node = {"node_ip_address": "127.0.0.1", "num_cpus": 1}
cluster = Cluster()
cluster.add_node(**node, include_dashboard=False, no_monitor=True)
cluster.add_node(**node)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
