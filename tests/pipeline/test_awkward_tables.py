"""Tables and settings that break other tools go through every stage, several faults at a time."""

import contextlib
import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pyarrow.parquet as pq
import pytest

import tabverdict
from tabverdict.cli import main
from tabverdict.errors import InputError
from tabverdict.split.plan import Plan
from tests.projects import make_table, run, workspace
from tests.stages import lay_table, roster, run_stages

ROWS = 600
EVERY_MODEL = {"roster": roster("mlp", "ndtf", "forest"), "forest.trees": 16}
MODELS = ["gbt", "mlp", "ndtf", "forest", "blend"]


def for_every_model(key, value):
    return {f"{block}.{key}": value for block in ("gbt", "mlp", "model", "forest")}


def awkward_table(rows=ROWS, seed=0):
    """The columns, and a noisy number from which to make a target."""
    rng = np.random.default_rng(seed)

    def gappy(values, dtype):
        return pd.array(np.where(rng.random(rows) < 0.1, None, values), dtype)

    x, letter = rng.normal(size=rows), rng.choice(list("abcd"), rows)
    hours = pd.to_timedelta(rng.integers(0, 9000, rows), "h")
    moment = pd.Timestamp("2023-01-01", tz="Europe/Berlin") + hours
    table = {
        "distance, km": x,
        "a[0]": pd.Categorical(gappy(letter, "str")),
        "Größe": [f"size {number}" for number in rng.integers(0, 40, rows)],
        '"x"': gappy(np.full(rows, 0.5), float),
        "constant": np.ones(rows),
        "no number": np.full(rows, np.nan),
        "no category": np.full(rows, np.nan),
        "no text": np.full(rows, np.nan),
        "no time": pd.to_datetime([None] * rows),
        "count": gappy(rng.integers(0, 9, rows), "Int64"),
        "flag": gappy(rng.random(rows) < 0.5, "boolean"),
        "moment": moment,
        "booked": moment - pd.to_timedelta(rng.integers(1, 900, rows), "h"),
        "embedding": list((rng.normal(size=(rows, 6)) + x[:, None] / 2).astype(np.float32)),
        "remark": make_table("binary", rows, seed)["remark"],
        "weight": rng.choice([0, 0.5, 1, 3], rows, p=[0.1, 0.3, 0.3, 0.3]),
    }
    return pd.DataFrame(table), 1.5 * x + (letter == "a") + rng.normal(size=rows)


SCHEMA = {
    "declared": {
        "distance, km": {"monotone": "increasing", "encoding": {"bins": 5, "scaling": "standard"}},
        "Größe": {"encoding": {"max_tokens": 10, "embedding": 3}},
        "constant": {"encoding": {"bins": 3}},
        "no number": {"encoding": {"bins": 3}},
        "no category": {"type": "category"},
        "no text": {"type": "text"},
        "moment": {"zone": "Europe/Berlin"},
        "remark": {"type": "text"},
        "weight": {"role": "weight"},
    },
    "crosses": [["a[0]", "Größe"]],
}


def load(name):
    return tabverdict.load(workspace.model_file(name))


def metrics():
    return json.loads(workspace.metrics.read_bytes())


def assert_every_row_is_answered(frame):
    for name in MODELS:
        model = load(name)
        assert model.predict(frame).notna().all(axis=None), name
        assert pd.Series(model.predict_one(dict.fromkeys(frame))).notna().all(), name


@pytest.fixture(scope="module")
def awkward_folder(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("awkward")):
        table, signal = awkward_table()
        labels = pd.array(np.where(signal > 0.8, 7, 5), "Int64")
        labels[:13] = pd.NA
        lay_table(table.assign(y=labels), **SCHEMA)
        options = {"mlp.norm": "batch", "mlp.focal_gamma": 2, "model.focal_gamma": 1}
        options |= {"model.min_depth": 3, "model.max_depth": 3, "seeds": 2}
        options |= for_every_model("class_weight", "balanced") | for_every_model("trials", 1)
        run_stages(settings=EVERY_MODEL | options)
    return folder


@pytest.fixture
def fresh(awkward_folder, monkeypatch):
    """New rows, in the finished project's folder."""
    monkeypatch.chdir(awkward_folder)
    return awkward_table(60, seed=1)[0]


def test_every_model_learns_and_answers_under_the_labels_own_names(fresh):
    for name in MODELS:
        assert metrics()[name]["roc_auc"] > 0.7, name
        result = load(name).predict(fresh)
        assert list(result) == ["prediction", "probability_5", "probability_7"]
        assert set(result["prediction"]) == {5, 7}
        assert np.corrcoef(result["probability_7"], fresh["distance, km"])[0, 1] > 0.5, name


def test_rows_without_a_label_are_counted(fresh):
    counts = json.loads(workspace.work.row_counts.read_bytes())
    assert (counts["read"], counts["unlabelled"], counts["used"]) == (ROWS, 13, ROWS - 13)


@pytest.mark.parametrize("name", MODELS)
def test_a_score_does_not_depend_on_how_its_row_arrives(fresh, name, tmp_path):
    model, untouched = load(name), fresh.copy()
    expected = model.predict(fresh)
    pd.testing.assert_frame_equal(fresh, untouched)

    def assert_same(result):
        np.testing.assert_allclose(result["probability_7"], expected["probability_7"], atol=1e-5)

    reordered = fresh.iloc[::-1, ::-1].assign(extra=1).set_index(np.zeros(len(fresh)))
    assert_same(model.predict(reordered)[::-1])
    assert fresh["a[0]"].isna().any()
    assert_same(pd.concat([model.predict(fresh.iloc[[row]]) for row in range(len(fresh))]))
    assert_same(pd.DataFrame(map(model.predict_one, fresh.to_dict("records"))))
    fresh.to_parquet(tmp_path / "rows.parquet")
    lists = [vector.tolist() for vector in fresh["embedding"]]
    fresh.assign(embedding=lists).to_csv(tmp_path / "rows.csv", index=False)
    for table in ("rows.parquet", "rows.csv"):
        arguments = [workspace.model_file(name), tmp_path / table, "-o", tmp_path / "out.csv"]
        assert main(["predict", *map(str, arguments)]) == 0
        assert_same(pd.read_csv(tmp_path / "out.csv"))


def test_a_fresh_process_reproduces_the_scores(fresh, tmp_path):
    """The blend holds every model's graph."""
    fresh.to_parquet(rows := tmp_path / "rows.parquet")
    arguments = [workspace.model_file("blend"), rows, "-o", tmp_path / "out.parquet"]
    run(sys.executable, "-m", "tabverdict", "predict", *arguments, cwd=".")
    scores = pd.read_parquet(tmp_path / "out.parquet")["probability_7"]
    np.testing.assert_array_equal(scores, load("blend").predict(fresh)["probability_7"])


@pytest.mark.parametrize("name", ["gbt", "forest"])
def test_trees_honour_a_monotone_constraint(fresh, name):
    distances = np.linspace(-4, 4, 81)
    grid = fresh.loc[fresh.index.repeat(len(distances))]
    grid["distance, km"] = np.tile(distances, len(fresh))
    scores = load(name).predict(grid)["probability_7"].to_numpy().reshape(len(fresh), -1)
    assert np.diff(scores).min() >= -1e-12
    assert np.all(scores[:, -1] > scores[:, 0])


def test_no_stage_writes_a_pickle(fresh):
    readers = {
        ".onnx": onnx.load,
        ".parquet": pq.read_metadata,
        ".json": lambda path: json.loads(path.read_bytes()),
    }
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert set(readers) <= {path.suffix for path in files}
    for path in files:
        readers.get(path.suffix, lambda path: path.read_text("utf-8"))(path)


def test_many_classes_split_by_time():
    table, signal = awkward_table()
    classes = np.digitize(signal, [-1, 1]) * 10 + 10
    not_monotone = SCHEMA | {"declared": SCHEMA["declared"] | {"distance, km": {}}}
    lay_table(table.assign(y=classes), "multiclass", time="moment", **not_monotone)
    options = {"mlp.norm": "layer", "mlp.focal_gamma": 2, "model.routing": "hard"}
    run_stages(settings=EVERY_MODEL | for_every_model("class_weight", "balanced") | options)
    assert_every_row_is_answered(table)
    assert set(load("gbt").predict(table)["prediction"]) == {10, 20, 30}
    assert metrics()["gbt"]["log_loss"] < metrics()["constant"]["log_loss"]


def test_counts_split_by_entity():
    table, signal = awkward_table()
    counts = np.random.default_rng(0).poisson(np.exp(signal / 2))
    lay_table(table.assign(y=counts), "regression", entity="Größe", **SCHEMA)
    run_stages(settings=EVERY_MODEL | {"seeds": 2, "mlp.norm": "batch", "mlp.members": 1})
    assert_every_row_is_answered(table)
    for name in ("gbt", "mlp", "ndtf"):
        model = load(name)
        assert model.card.log_link
        assert model.predict(table).min(axis=None) >= 0
    assert metrics()["gbt"]["rmse"] < metrics()["constant"]["rmse"]


def test_every_setting_at_its_smallest():
    table, signal = awkward_table()
    lay_table(table.assign(y=signal > 0), **SCHEMA)
    zeros = ["features.text_components", "features.pairs", "features.one_hot_max", "mlp.knots"]
    ones = ["features.max_tokens", "features.text_tokens", "features.embedding", "split.folds"]
    ones += ["gbt.max_rounds", "forest.trees", "mlp.epochs", "mlp.width", "model.n_ensembles"]
    ones += ["model.min_depth", "model.max_depth", "model.interaction_width"]
    run_stages(settings=EVERY_MODEL | dict.fromkeys(zeros, 0) | dict.fromkeys(ones, 1))
    assert_every_row_is_answered(table)


@pytest.mark.parametrize(
    ("columns", "task"),
    [
        (["a[0]", "Größe"], "multiclass"),
        (["distance, km"], "regression"),
        (["remark"], "binary"),
        (["embedding"], "multiclass"),
        (["moment"], "regression"),
        (["constant", "no number"], "binary"),
    ],
    ids=["categories", "number", "text", "vector", "time", "nothing"],
)
def test_one_kind_of_column_is_enough(columns, task):
    table, signal = awkward_table(300)
    classes = np.digitize(signal, [-1, 1])
    classes[:2] = 3  # Fewer rows than folds.
    target = {"binary": signal > 0, "multiclass": classes, "regression": np.exp(signal) * 1e6}
    lay_table(table[columns].assign(y=target[task]), task, SCHEMA["declared"])
    run_stages(settings=EVERY_MODEL | {"split.folds": 3})
    assert_every_row_is_answered(table[columns])


def test_batch_norm_survives_257_rows_in_batches_of_256():
    table, signal = awkward_table(321)
    lay_table(table[["distance, km"]].assign(day=range(321), y=signal), "regression", time="day")
    options = {"roster": roster("mlp"), "mlp.norm": "batch", "mlp.batch_size": 256}
    run_stages(last="calibrate", settings=options | {"split.test_share": 0.2})
    assert Plan.load(workspace.work.plan).rows == 257
    assert load("mlp").predict(table.assign(day=400)).notna().all(axis=None)


def test_a_fold_without_any_weight_is_refused_before_training():
    table, signal = awkward_table()
    order = np.arange(ROWS)
    lay_table(
        {
            "x": table["distance, km"],
            "day": order,
            "w": 1.0 * (order > 0.6 * ROWS),
            "y": signal > 0,
        },
        declared={"w": {"role": "weight"}},
        time="day",
    )
    with pytest.raises(InputError, match="weight 'w' is zero in all"):
        run_stages(last="features")


def test_amounts_are_never_negative_and_drift_reads_them_as_training_did(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 3))
    amounts = np.maximum(x.sum(axis=1) + 1 + rng.normal(size=ROWS) / 4, 0)
    table = pd.DataFrame(x, columns=list("abc"))
    table["y"] = ["tbd", *(f"${amount:.2f}" for amount in amounts[1:])]
    lay_table(table, "regression")
    schema = json.loads(workspace.schema.read_bytes())
    schema["columns"]["y"] |= {"unit": "$", "missing": ["tbd"]}
    workspace.schema.write_text(json.dumps(schema))
    run_stages(last="calibrate", settings={"roster": roster("forest")})

    result = load("gbt").predict(table)
    assert not load("gbt").card.log_link
    assert result["prediction"].min() == 0
    assert result["prediction"].between(result["prediction_low"], result["prediction_high"]).all()
    assert main(["drift", "models/gbt.onnx", "data/table.parquet", "--json", "drift.json"]) == 0
    assert json.loads(Path("drift.json").read_bytes())["performance"]["rows"] == ROWS - 1


def test_newer_data_must_be_tracked_and_its_news_are_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"x": range(30), "y": list("abc") * 10})
    lay_table(table, "multiclass")
    workspace.pipeline.touch()
    Path("data/older.csv.dvc").touch()
    with pytest.raises(InputError, match=r"dvc add data/table\.parquet"):
        run_stages(last="validate")

    Path("data/table.parquet.dvc").touch()
    table.assign(calls=1).to_parquet("data/table.parquet")
    run_stages(last="validate")
    assert "does not list them: 'calls'." in capsys.readouterr().out

    table.assign(y=list("abcde") * 6).to_parquet("data/table.parquet")
    with pytest.raises(InputError, match="A new class goes in"):
        run_stages(last="validate")
