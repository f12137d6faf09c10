"""The runtime's promises, held on the model files that the pipeline writes."""

import json

import numpy as np
import pandas as pd
import pytest

import tabverdict
from tabverdict.cli import main
from tests.projects import make_table
from tests.runtime.test_documented_example import score_with_the_pages_script


@pytest.fixture(params=["binary", "multiclass", "regression"])
def kind(request):
    return request.param


@pytest.fixture(params=["gbt", "mlp", "ndtf", "blend"])
def path(request, kind):
    return request.getfixturevalue(f"{kind}_project") / "models" / f"{request.param}.onnx"


def test_a_frame_and_its_rows_score_alike_and_effects_add_up(path, kind):
    model, frame = tabverdict.load(path), make_table(kind, rows=20, seed=1)
    frame.loc[0, ["amount", "shop", "remark"]] = [1e300, "never seen", ""]
    rows = [*frame.to_dict("records"), dict.fromkeys(frame)]
    result = model.predict(pd.DataFrame(rows), explain=len(model.card.columns))
    assert result.notna().all(axis=None)
    alone = pd.DataFrame(map(model.predict_one, rows))
    pd.testing.assert_frame_equal(alone, result[model.column_names()], rtol=1e-4)
    total = result.filter(like="_effect").sum(axis=1)
    np.testing.assert_allclose(total, result["raw_score"] - result["base_score"], atol=1e-4)


def test_bare_onnxruntime_makes_the_same_prediction(path):
    model, row = tabverdict.load(path), {"amount": 35.5, "plan": "pro", "remark": "lovely day"}
    expected = model.predict_one(dict.fromkeys(model.card.columns) | row)["prediction"]
    assert score_with_the_pages_script(path, row)["prediction"] == pytest.approx(expected)


def test_drift_is_quiet_on_fresh_rows_and_catches_a_changed_unit(path, kind, tmp_path):
    frame, table, findings = make_table(kind, 2_000, 1), tmp_path / "new.csv", tmp_path / "d.json"
    frame.to_csv(table, index=False)
    assert main(["drift", str(path), str(table)]) == 0
    frame.assign(amount=frame["amount"] * 100).to_csv(table, index=False)
    assert main(["drift", str(path), str(table), "--json", str(findings)]) == 1
    assert json.loads(findings.read_text())["alerts"][0]["column"] == "amount"
