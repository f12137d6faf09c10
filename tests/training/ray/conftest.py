import pytest

from tests.training.ray.loopback_cluster import two_nodes


@pytest.fixture(scope="module")
def cluster():
    import ray

    with two_nodes() as nodes, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ADDRESS", nodes.address)
        try:
            yield nodes
        finally:
            ray.shutdown()
