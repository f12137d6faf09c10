"""What a forecaster gets beside the prediction: a naive reference, quantiles and charts."""

import json

import numpy as np
import pandas as pd
import pytest

import tabverdict
from tabverdict.errors import InputError
from tabverdict.io.documents import check
from tabverdict.table.overrides import parse_overrides
from tabverdict.table.schema import Target
from tests.projects import workspace
from tests.stages import lay_table, roster, run_stages

TREES = {"roster": roster("forest"), "forest.trees": 16, "gbt.max_rounds": 400}
QUANTILES = ["prediction_q2_5", "prediction_q50", "prediction_q90"]


def declare_target(column=None, **keys):
    schema = json.loads(workspace.schema.read_text())
    schema["target"] |= keys
    schema["columns"]["y"] |= column or {}
    workspace.schema.write_text(json.dumps(schema))


def test_quantiles_are_ordered_bounded_and_hold_on_fresh_rows():
    rng = np.random.default_rng(0)
    size = rng.uniform(0, 5, 6000)
    table = pd.DataFrame({"size": size, "y": np.exp(size) * rng.gamma(8, 1 / 8, 6000) + 1})
    lay_table(table[:3000], "regression")
    declare_target({"min": 1}, quantiles=[0.9, 0.025, 0.5])
    run_stages(settings=TREES)

    model, fresh = tabverdict.load(workspace.model_file("champion")), table[3000:]
    found = model.predict(fresh)
    assert list(found.columns[3:]) == QUANTILES
    assert model.predict_one({"size": size[3000]}) == pytest.approx(found.iloc[0].to_dict())
    quantiles = found[QUANTILES].to_numpy()
    assert quantiles.min() >= 1 and (np.diff(quantiles) >= 0).all()
    excess, levels = fresh[["y"]].to_numpy() - quantiles, np.array([0.025, 0.5, 0.9])
    assert (excess <= 0).mean(axis=0) == pytest.approx(levels, abs=0.03)
    pinball = np.maximum(levels * excess, (levels - 1) * excess).mean()
    reported = json.loads(workspace.metrics.read_text())[model.card.name]
    assert reported["pinball"] == pytest.approx(pinball, rel=0.15)
    assert "Pinball loss" in workspace.page.read_text()


@pytest.mark.parametrize("text", ["0.1,0.9", "[0.1, 0.9]"])
def test_quantiles_can_be_set_on_the_command_line(text):
    assert parse_overrides([f"target.quantiles={text}"]) == {"target.quantiles": [0.1, 0.9]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"quantiles": [90]}, "less than 1"),
        ({"quantiles": [0.1, 0.1]}, "twice"),
        ({"quantiles": [0.1], "task": "multiclass", "labels": [1, 2, 3]}, "only a regression"),
    ],
)
def test_quantiles_that_mean_nothing_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        check(Target, {"column": "y", "task": "regression"} | keys, "schema.yaml")
