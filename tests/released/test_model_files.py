"""Model files that released versions wrote still give the results stored beside them."""

import json
from pathlib import Path

import pandas as pd
import pytest

import tabverdict
from tabverdict.cli import main
from tests.server.conftest import serving  # noqa: F401

FOLDER = Path(__file__).parent
FILES = sorted(FOLDER.glob("format-*/*/*.onnx"))
# Float32 rounding differs between processors.
RELATIVE, ABSOLUTE = 1e-4, 1e-5


@pytest.fixture(params=FILES, ids=lambda path: path.relative_to(FOLDER).as_posix())
def path(request):
    return request.param


def assert_stored_predictions(found, path):
    stored = pd.read_csv(path.with_suffix(".csv"))
    pd.testing.assert_frame_equal(found, stored, check_dtype=False, rtol=RELATIVE, atol=ABSOLUTE)


def records(path):
    rows = pd.read_csv(path.parent / "rows.csv")
    return rows.astype(object).where(rows.notna(), None).to_dict("records")


def leaves(value, place=()):
    """Every value of a JSON document but its prose, which may be reworded."""
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in ("message", "advice", "headline", "unchecked"):
                yield from leaves(part, (*place, key))
    else:
        yield place, value


def test_every_task_has_a_file():
    assert {path.parent.name for path in FILES} == {"binary", "multiclass", "regression"}


def test_the_command_gives_the_stored_scores_and_reasons(path, tmp_path):
    out, rows = tmp_path / "out.csv", path.parent / "rows.csv"
    main(["predict", str(path), str(rows), "-o", str(out), "--explain", "2"])
    assert_stored_predictions(pd.read_csv(out), path)


def test_python_gives_the_stored_scores_and_reasons(path):
    model, rows = tabverdict.load(path), records(path)
    assert_stored_predictions(model.predict(pd.DataFrame(rows), explain=2), path)
    assert_stored_predictions(pd.DataFrame(model.predict_one(row, explain=2) for row in rows), path)


def test_drift_finds_the_stored_distances_and_alerts(path, tmp_path):
    out = tmp_path / "drift.json"
    main(["drift", str(path), str(path.parent / "rows.csv"), "--json", str(out)])
    found, stored = (
        dict(leaves(json.loads(file.read_bytes()))) for file in (out, path.with_suffix(".json"))
    )
    assert found == {
        place: pytest.approx(x, rel=RELATIVE, abs=ABSOLUTE) if isinstance(x, float) else x
        for place, x in stored.items()
    }


def test_the_server_gives_the_stored_scores_and_reasons(path, serving):  # noqa: F811
    with serving(path) as server:
        answer = server.post("/predict", params={"explain": 2}, json=records(path)).json()
    assert_stored_predictions(pd.DataFrame(answer["predictions"]), path)
