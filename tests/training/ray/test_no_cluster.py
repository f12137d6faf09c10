import socket
import sys

import pytest

from tabverdict.errors import InputError
from tabverdict.training.ray.cluster import connect
from tests.projects import run
from tests.toy_models import make_frame, write_model


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("", "needs a cluster. Set RAY_ADDRESS"),
        ("local", "neither HOST:PORT nor auto"),
        ("127.0.0.1:port", "neither HOST:PORT nor auto"),
        ("127.0.0.1:{closed}", "Cannot join a Ray cluster at 127.0.0.1:.*refused"),
    ],
)
def test_a_missing_cluster_is_a_short_error(address, message, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", address.format(closed=unused.getsockname()[1]))
        with pytest.raises(InputError, match=message):
            connect()


def test_local_prediction_never_imports_ray(tmp_path):
    write_model(tmp_path / "model.onnx")
    make_frame(5, seed=0).to_parquet(tmp_path / "rows.parquet")
    command = ["-m", "tabverdict", "predict", "model.onnx", "rows.parquet", "-o", "out.csv"]
    log = run(sys.executable, "-X", "importtime", *command, cwd=tmp_path).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "onnxruntime" in imported and "ray" not in imported
