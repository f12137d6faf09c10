"""Nothing that is fitted has seen the rows on which it is judged."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from tabverdict.features.store import fold_data
from tabverdict.io.parquet import read_table, write_table
from tabverdict.models.records import OutOfFold
from tabverdict.split.plan import Plan
from tests.pipeline.test_awkward_tables import SCHEMA, awkward_table
from tests.projects import workspace
from tests.stages import contents, lay_table, run_stages

MODELS = ("gbt", "mlp", "ndtf")


def rewrite_development(rows, changes):
    """Keeps the plan, which a new split would draw anew from the changed rows."""
    table = read_table(workspace.work.development)
    cells = table.to_pydict()
    for name, change in changes.items():
        for row in rows:
            cells[name][row] = change(cells[name][row])
    write_table(workspace.work.development, pa.table(cells, table.schema))


def test_changing_a_folds_held_rows_changes_nothing_that_it_fitted():
    table, signal = awkward_table()
    lay_table(table.assign(y=signal > 0), **SCHEMA)
    run_stages(last="features")
    before = contents(workspace.work.features)
    changes = {
        "y": lambda label: 1 - label,
        "distance, km": lambda _: 1e12,
        "no number": lambda _: 3.0,
        "Größe": lambda _: "new",
        "moment": lambda seconds: seconds + 1e9,
        "embedding": lambda vector: [9.0] * len(vector),
        "remark": lambda text: f"novel words {text}",
        "weight": lambda _: 100.0,
    }
    rewrite_development(Plan.load(workspace.work.plan).folds[0].validation, changes)
    run_stages("features", "features")

    after = contents(workspace.work.features)
    changed = {name for name in before if before[name] != after[name]}
    assert {name for name in changed if name.startswith("0/")} == {
        "0/validation.parquet",
        "0/recombined.parquet",
    }
    assert {"1/preprocessing.onnx", "1/scaling.onnx", "1/train.parquet"} <= changed


@pytest.mark.parametrize(
    ("first", "last", "folders"),
    [
        ("features", "train", [workspace.work.trained / name for name in MODELS]),
        (
            "calibrate",
            "blend",
            [*(workspace.work.calibrated / name for name in MODELS), workspace.work.blend],
        ),
    ],
    ids=["stopping point and trial", "calibrator, threshold and blend weight"],
)
def test_a_rows_label_has_no_vote_in_the_choices_that_score_it(first, last, folders):
    table, signal = awkward_table(1500)
    lay_table(table[["distance, km", "a[0]", "Größe"]].assign(y=signal > 0))
    # With one fold, no held row trains any model whose scores are judged.
    settings = {"split.folds": 1, "gbt.trials": 2, "gbt.max_rounds": 2000, "mlp.trials": 2}
    run_stages(last=last, settings=settings)
    before, plan = [*map(OutOfFold.load, folders)], Plan.load(workspace.work.plan)
    own, others = plan.cross_fitting[-1].validation, plan.cross_fitting[0].validation

    rewrite_development(plan.validation_rows[own], {"y": lambda label: 1 - label})
    run_stages(first, last, settings)
    for old, new in zip(before, map(OutOfFold.load, folders), strict=True):
        np.testing.assert_array_equal(new.predictions[:, own], old.predictions[:, own])
        assert old.flagged is None or np.array_equal(new.flagged[:, own], old.flagged[:, own])
    moved = OutOfFold.load(folders[0]).predictions[:, others] - before[0].predictions[:, others]
    assert np.abs(moved).max() > 0.01


@pytest.mark.parametrize("entity", [None, "id"], ids=["by row", "by entity"])
def test_shuffled_labels_give_chance_with_thousands_of_levels(entity):
    """By entity, each id keeps one label, which any fold that split an id would reveal."""
    rng = np.random.default_rng(0)
    rows, levels = 8000, 2500
    ids = rng.integers(0, levels, rows)
    labels = (rng.random(levels) < 0.3)[ids] if entity else rng.random(rows) < 0.3
    table = {
        "id": [f"u{number}" for number in ids],
        "note": [f"order by w{number}" for number in ids],
        "vector": list(rng.normal(size=(rows, 30)).astype(np.float32)),
        "y": labels,
    }
    lay_table(table, declared={"note": {"type": "text"}}, entity=entity)
    run_stages(last="train", settings={"mlp.epochs": 2, "model.epochs": 2})

    # A leak into the training rows' features shows here, and at chance in no held-out score.
    training = fold_data(workspace.work.features, 0).training(scaled=False)
    for feature in training.features.T:
        assert roc_auc_score(training.target, feature) < 0.6
    target = read_table(workspace.work.development)["y"].to_numpy()[
        Plan.load(workspace.work.plan).validation_rows
    ]
    for name in MODELS:
        scores = OutOfFold.load(workspace.work.trained / name).predictions[0, :, 0]
        assert roc_auc_score(target, scores) == pytest.approx(0.5, abs=0.04), name
        chance = log_loss(target, np.full(len(target), target.mean()))
        assert log_loss(target, 1 / (1 + np.exp(-scores))) == pytest.approx(chance, rel=0.03), name
