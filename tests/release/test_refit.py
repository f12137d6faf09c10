import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tabverdict
from tabverdict.errors import InputError
from tabverdict.io.parquet import read_table
from tabverdict.models.records import ModelRecord
from tabverdict.release import command, refit
from tabverdict.release.ledger import Ledger, sha256
from tabverdict.release.scoring import Result
from tabverdict.server.releases import open_checked, released_sha256
from tabverdict.table.schema import read_schema
from tests.projects import workspace
from tests.stages import contents, lay_table, roster, run_stages

FIRST, SECOND = workspace.releases / "1", workspace.releases / "2"
TREES = {"roster": roster("forest"), "forest.trees": 16}


def fail(*arguments, **keywords):
    raise KeyboardInterrupt


def served(folder):
    path = folder / "model.onnx"
    return open_checked(path, released_sha256(path))[0]


@pytest.fixture
def shifted(release_stages):
    """Settings of a project in which one shop's level rises by 10 within the test period."""
    random = np.random.default_rng(0)
    table = pd.DataFrame([(t, s) for t in range(150) for s in "abcd"], columns=["t", "shop"])
    table["x"] = random.normal(size=600)
    table["open_late"] = ((table.t >= 125) & (table.shop == "a")) | (random.random(600) < 0.01)
    table["y"] = 3 * table.x + random.normal(size=600) + 10 * (table.open_late & (table.t >= 125))
    history = {"latest": {"stat": "last"}}
    lay_table(table, "regression", time="t", series=["shop"], horizon=2, history=history)
    return run_stages(last="evaluate", settings=TREES | {"split.gap": 2, "gbt.max_rounds": 200})


def test_the_refit_learns_the_test_period_and_is_what_is_served(shifted, release_stages, capsys):
    before = contents("work") | contents("models")
    release_stages(shifted, refit=True)
    assert contents("work") | contents("models") == before
    assert (FIRST / "tested.onnx").read_bytes() == before["champion.onnx"]

    late = read_table(workspace.work.test).to_pandas().query("t >= 130 and open_late > 0")
    late = late.assign(latest=late.y.mean())
    tested, shipped = tabverdict.load(FIRST / "tested.onnx"), served(FIRST)
    missed, learned = (
        np.mean(late.y - model.predict_typed(pa.table(late))["prediction"].to_numpy())
        for model in (tested, shipped)
    )
    assert missed > 7 and abs(learned) < 3
    assert shipped.card.reference.rows == 600 > tested.card.reference.rows
    assert shipped.card.coverage == tested.card.coverage

    result = Result.load(FIRST / "result.json")
    assert (result.tested_file, result.shipped_file) == ("tested.onnx", "model.onnx")
    assert result.test[result.opening.frozen.champion]["rmse"] > 3
    for text in (capsys.readouterr().out, (FIRST / "release.html").read_text("utf-8")):
        assert "tested.onnx" in text and "refitted on all 600 rows" in text

    released = contents(workspace.releases)
    release_stages(shifted, refit=True)
    release_stages(shifted)
    assert contents(workspace.releases) == released

    (FIRST / "model.onnx").write_bytes(before["champion.onnx"])
    with pytest.raises(InputError, match="not the file that was released"):
        served(FIRST)
    with pytest.raises(InputError, match="not the model"):
        release_stages(shifted, refit=True)


def test_an_interrupted_refit_counts_once_and_gives_the_same_bytes(
    shifted, release_stages, monkeypatch
):
    for module, step in ((refit, "write_fold"), (command, "render")):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(module, step, fail)
            release_stages(shifted, refit=True)
        assert list(workspace.releases.iterdir()) == [workspace.ledger]
    (entered,) = Ledger.read(workspace).openings
    release_stages(shifted)
    assert Ledger.read(workspace).openings == [entered]
    assert sha256(FIRST / "model.onnx") == entered.refit.sha256


def test_a_refit_after_a_plain_release_opens_nothing(shifted, release_stages, monkeypatch):
    release_stages(shifted)
    first = contents(FIRST)
    ledger = json.loads(workspace.ledger.read_bytes()) | {"format": 1}
    del ledger["openings"][0]["refit"], ledger["openings"][0]["counts"]
    workspace.ledger.write_text(json.dumps(ledger))

    monkeypatch.setattr(command, "score_test_rows", fail)
    for _ in range(2):
        release_stages(shifted, refit=True)
    ledger, result = Ledger.read(workspace), Result.load(SECOND / "result.json")
    assert (ledger.format, len(ledger.openings), ledger.count, result.openings) == (2, 2, 1, 1)
    assert result.test == Result.load(FIRST / "result.json").test
    assert contents(FIRST) == first
    assert (SECOND / "tested.onnx").read_bytes() == first["model.onnx"]
    assert served(SECOND).card.reference.rows == 600 > served(FIRST).card.reference.rows


def test_a_blend_keeps_its_weights_and_its_capacity_on_fresh_rows(release_stages, monkeypatch):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(24_000, 4)), columns=list("abcd"))
    table["y"] = (table.a + table.b * table.c + random.logistic(size=len(table)) > 1).astype(int)
    lay_table(table[:4000])
    settings = TREES | {"decision.capacity": 0.1, "split.test_share": 0.4}
    params = run_stages(last="blend", settings=settings)
    work, exported = workspace.work, []
    export, record = refit.export_model, ModelRecord.load(work.blend)
    monkeypatch.setattr(refit, "export_model", lambda *x: exported.append(x[0]) or export(*x))
    # Members are fitted in fresh processes, which no library of this one can clash with.
    monkeypatch.setattr(refit, "load_learner", fail)
    file, schema = workspace.root / "refit.onnx", read_schema(workspace.schema)
    assert refit.write_refit(work, params, schema, record, [work.valid_table], file) == 4000

    assert exported[0].record.members == record.members and len(exported[0].members) == 2
    for member, _ in exported[0].members:
        assert member.graph != (work.trained / member.record.name / "model.onnx").read_bytes()
    model = tabverdict.load(file)
    assert model.card.threshold != record.threshold
    flagged = model.predict_typed(pa.table(table[4000:]))["prediction"].to_numpy() == 1
    assert 0.07 < flagged.mean() < 0.11
