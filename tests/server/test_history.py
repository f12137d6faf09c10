"""Serving a model with history features."""

import json
import shutil

import pandas as pd
import pytest

import tabverdict
from tabverdict.errors import InputError
from tabverdict.server import history_file
from tabverdict.server.answers import answer
from tabverdict.server.history_file import HistoryFile
from tabverdict.server.versions import Versions
from tests.forecasts import DAYS, WEEKS, model_file, payments, sales


@pytest.fixture
def forecaster(tmp_path_factory):
    return model_file(tmp_path_factory, "sales")


@pytest.fixture
def past(tmp_path):
    sales().to_csv(tmp_path / "past.csv", index=False)
    return tmp_path / "past.csv"


@pytest.fixture
def no_settling(monkeypatch):
    monkeypatch.setattr(history_file, "SETTLE_SECONDS", 0)


def records(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso"))


def scores(version, frame):
    return answer(version, json.dumps(records(frame)).encode(), 0).content["predictions"]


def test_http_scores_as_python_does_and_follows_the_file(serving, forecaster, past):
    rows, model = sales(WEEKS, WEEKS + 5), tabverdict.load(forecaster)
    with serving(forecaster, options=["--history", past]) as server:
        # Rows with labels are still no history for each other.
        sent = [{}, *records(rows), records(rows)[0] | {"week": None}]
        broken, *found, undated = server.post("/predict", json=sent).json()["predictions"]
        assert found[:80] == model.predict(rows[:80], history=sales()).to_dict("records")
        assert "no column" in broken["error"]
        assert "has no 'week'" in undated["error"]
        assert all("too old for the horizon of 4w" in row["error"] for row in found[80:])
        alone = server.post("/predict", json=sent[80] | {"y": 1e6}).json()
        assert alone.items() > found[79].items()
        assert server.post("/predict", json=sent[100]).status_code == 422
        status = {"ends": "2022-07-11", "scores_until": "2022-08-08"}
        server.wait_until(history={"stable": status | {"stale": True, "stale_rows": 21}})

        document = server.get("/openapi.json").json()
        asked = document["components"]["schemas"]["Row"]["required"]
        assert sorted(asked) == ["item", "price", "store", "week"]
        body = document["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]
        assert server.post("/predict", json=body["example"]).status_code == 200

        sales(0, WEEKS + 1).to_csv(past, index=False)
        status = {"ends": "2022-07-18", "scores_until": "2022-08-15"}
        server.wait_until(history={"stable": status | {"stale": False, "stale_rows": 0}})
        expected = model.predict_one(sent[100], history=sales(0, WEEKS + 1))
        assert server.post("/predict", json=sent[100]).json().items() > expected.items()


@pytest.mark.parametrize("fault", ["cut", "secret", "empty", "gone"])
@pytest.mark.usefixtures("no_settling")
def test_a_broken_file_leaves_the_history_in_use(forecaster, past, fault, caplog):
    versions, rows = Versions(forecaster, HistoryFile(past)), sales(WEEKS + 1, WEEKS + 2)
    before, newer = scores(versions.deployment.stable, rows), sales(0, WEEKS + 1)
    broken = {"cut": newer.sort_values("store")[:900], "secret": newer.assign(y="secret")}
    broken.get(fault, pd.DataFrame()).to_csv(past, index=False)
    if fault == "gone":
        past.unlink()
    versions.refresh()
    assert len(versions.problems) == 1
    assert "not reloaded" in caplog.text
    assert "'secret'" not in caplog.text
    assert scores(versions.deployment.stable, rows) == before
    newer.to_csv(past, index=False)
    versions.refresh()
    assert not versions.problems
    assert scores(versions.deployment.stable, rows) != before


@pytest.mark.usefixtures("no_settling")
def test_a_file_is_left_alone_until_it_has_stopped_changing(forecaster, past, monkeypatch):
    versions = Versions(forecaster, HistoryFile(past))
    sales(2, WEEKS + 1).to_csv(past, index=False)
    for seconds, end in [(60, "2022-07-11"), (0, "2022-07-18")]:
        monkeypatch.setattr(history_file, "SETTLE_SECONDS", seconds)
        versions.refresh()
        assert versions.deployment.stable.history.status()["ends"] == end


@pytest.mark.usefixtures("no_settling")
def test_stable_and_canary_each_get_their_own_features(forecaster, past, tmp_path_factory):
    files = {"1": forecaster, "2": model_file(tmp_path_factory, "payments")}
    for name, file in files.items():
        (folder := past.parent / "releases" / name).mkdir(parents=True)
        shutil.copy(file, folder / "model.onnx")
    routing = {"current": {"stable": 1, "canary": 2, "share": 0.5}}
    (folder.parent / "routing.json").write_text(json.dumps(routing))
    versions = Versions(folder.parent, HistoryFile(past))
    assert versions.deployment.canary is None
    assert "no column 'at'" in versions.problems[0]

    # Now the file suits only the canary, and the stable version keeps what it has.
    payments().to_csv(past, index=False)
    versions.refresh()
    asked = {"1": (sales(WEEKS, WEEKS + 1), sales()), "2": (payments(DAYS, DAYS + 1), payments())}
    assert len(versions.deployment.labelled) == 2
    for version in versions.deployment.labelled.values():
        rows, history = asked[version.name]
        expected = tabverdict.load(files[version.name]).predict(rows, history=history)
        assert scores(version, rows) == expected.to_dict("records")


def test_the_server_does_not_start_without_history(forecaster):
    with pytest.raises(InputError, match="Add --history TABLE"):
        Versions(forecaster)
