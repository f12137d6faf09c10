"""What a model file cannot hold, and what it says of the libraries that trained it."""

from importlib.metadata import version

import lightgbm
import numpy as np
import pytest

import tabverdict
from tabverdict import graph
from tabverdict.errors import InputError
from tabverdict.training import cross_validation
from tests.projects import workspace
from tests.stages import lay_table, roster, run_script, run_stages


@pytest.fixture
def params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    lay_table({"x": (x := rng.normal(size=500)), "y": x + rng.normal(size=500) > 0})
    return run_stages(last="features", settings={"roster": roster("forest", "mlp")})


@pytest.mark.parametrize(
    ("model", "room", "most_rounds"), [("forest", 100_000, 1), ("gbt", 5_000, 16), ("mlp", 100, 0)]
)
def test_a_model_too_large_for_a_file_is_refused_early(
    params, monkeypatch, model, room, most_rounds
):
    rounds, update = [], lightgbm.Booster.update
    monkeypatch.setattr(lightgbm.Booster, "update", lambda x, **k: rounds.append(update(x, **k)))
    monkeypatch.setattr(graph, "MOST_BYTES", room)
    with pytest.raises(InputError, match=rf"^{model} .*, .*would pass 2 GiB.*params\.yaml"):
        run_script("train", params, model)
    assert len(rounds) <= most_rounds
    assert not (workspace.work.trained / model).exists()


def test_a_file_that_outgrows_the_limit_only_with_its_card_is_refused(params, monkeypatch):
    run_script("train", params, "gbt")
    run_script("calibrate", params, "gbt")
    file = workspace.model_file("gbt")
    monkeypatch.setattr(graph, "MOST_BYTES", file.stat().st_size - 100)
    file.unlink()
    with pytest.raises(InputError, match=r"^gbt: the model file would pass 2 GiB"):
        run_script("calibrate", params, "gbt")
    assert not file.exists()


def test_the_card_names_the_versions_that_trained_the_model(params, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(cross_validation, "version", lambda _: "0.9")
        run_script("train", params, "gbt")
    run_script("calibrate", params, "gbt")
    provenance = tabverdict.load(workspace.model_file("gbt")).card.provenance
    assert provenance["lightgbm"] == "0.9" != version("lightgbm")
    assert "torch" not in provenance
