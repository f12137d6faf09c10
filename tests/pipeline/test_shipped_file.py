"""What the report says holds for the model files on fresh rows. Trees suffice, and are quick."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import tabverdict
from benchmarks import shipped
from tabverdict.report.summary_text import summary_text
from tabverdict.verdict.evaluation import Evaluation
from tests.projects import workspace
from tests.stages import lay_table, roster, run_stages

TREES = {"roster": roster("forest"), "forest.trees": 16, "gbt.max_rounds": 300, "split.folds": None}
ROWS = 1500


def predict(name, table):
    return tabverdict.load(workspace.model_file(name)).predict(pd.DataFrame(table))


def reported(name):
    return json.loads(workspace.metrics.read_bytes())[name]


def declare_target(**keys):
    schema = json.loads(workspace.schema.read_bytes())
    schema["columns"]["y"] |= keys
    workspace.schema.write_text(json.dumps(schema))


def test_a_sharper_refit_keeps_to_the_capacity():
    shipped.lay_project(workspace, shipped.draw("binary", "independent", 13_000, 0, 0), "binary")
    run_stages(last="blend", settings=TREES | {"decision.capacity": 0.05})
    fresh = shipped.draw("binary", "independent", 60_000, 0, 1)
    for name in ("gbt", "forest", "blend"):
        assert 0.04 < predict(name, fresh)["prediction"].mean() <= 0.055, name


def test_under_a_swinging_base_rate_the_reported_auc_is_the_files_with_any_calibrator(rng):
    month, x = np.repeat(np.arange(24), 250), rng.normal(size=6000)
    level = np.tile([-4, -4, -1, -1, -1, -4, -4, -2], 3)[month]
    table = {"x": x, "month": month, "y": x + level + rng.logistic(size=6000) > 0}
    lay_table(table, declared={"month": {"role": "ignore"}}, time="month")
    run_stages(settings=TREES)
    first = reported("gbt")["roc_auc"]
    run_stages("calibrate", settings=TREES | {"calibration.method": "scale"})
    assert reported("gbt")["roc_auc"] == first
    fresh = rng.normal(size=20_000)
    truth = fresh - 2 + rng.logistic(size=20_000) > 0
    true_auc = roc_auc_score(truth, predict("gbt", {"x": fresh})["probability_True"])
    assert first == pytest.approx(true_auc, abs=0.04)
    reasons = summary_text(Evaluation.load(workspace.work.evaluation)).reasons
    assert any("probabilities are badly calibrated" in reason for reason in reasons)


@pytest.mark.parametrize(("offset", "unit"), [(1e10, 1), (0, 1e25), (0, 1e-25)])
def test_the_targets_offset_and_unit_cost_no_accuracy(rng, offset, unit):
    x = rng.normal(size=ROWS)
    lay_table({"x": x, "y": offset + unit * (3 * x + rng.normal(size=ROWS))}, "regression")
    run_stages(settings=TREES)
    grid = np.linspace(-1.5, 1.5, 100)
    for name in ("gbt", "forest", "linear"):
        assert reported(name)["rmse"] / unit == pytest.approx(1, abs=0.2), name
    found = (predict("champion", {"x": grid})["prediction"] - offset) / unit
    assert np.abs(found - 3 * grid).mean() < 0.4


def test_declared_bounds_hold_for_predictions_and_intervals(rng):
    x = rng.normal(size=(2, ROWS))
    table = {
        "a": x[0],
        "b": x[1],
        "y": np.clip(2 + x.sum(axis=0) + rng.normal(size=ROWS) / 2, 1, 3),
    }
    lay_table(table, "regression")
    declare_target(min=1, max=3)
    run_stages(last="blend", settings=TREES)
    for name in ("gbt", "blend"):
        found = predict(name, {"a": 2 * x[0], "b": 2 * x[1]}).to_numpy()
        assert (found.min(), found.max()) == (1, 3)


def test_a_few_refunds_leave_amounts_on_the_log_scale(rng):
    size = rng.uniform(2, 9, ROWS)
    sales = np.where(rng.random(ROWS) < 0.004, -20, np.exp(size) * rng.gamma(30, 1 / 30, ROWS))
    lay_table({"size": size, "y": sales}, "regression")
    run_stages(last="calibrate", settings=TREES | {"roster": roster("mlp"), "mlp.epochs": 20})
    for name in ("gbt", "mlp"):
        found = predict(name, {"size": [5.5, 8.5]})
        assert found["prediction"].to_numpy() == pytest.approx(np.exp([5.5, 8.5]), rel=0.25)
        small, large = found["prediction_high"] - found["prediction_low"]
        assert large > 4 * small and found["prediction_low"].min() > 0


def test_an_incumbent_is_compared_only_on_the_rows_that_it_scored(rng):
    x = rng.normal(size=4000)
    old = np.where(rng.random(4000) < 0.6, np.nan, 1 / (1 + np.exp(1 - 2 * x)))
    table = {"x": x, "old": old, "y": 2 * x - 1 + rng.logistic(size=4000) > 0}
    lay_table(table, declared={"old": {"role": "incumbent"}})
    run_stages(settings=TREES)
    evaluation = Evaluation.load(workspace.work.evaluation)
    assert evaluation.incumbent_rows == pytest.approx(0.4 * evaluation.rows, rel=0.1)
    assert -0.08 < evaluation.over_references["incumbent"].gain < 0.01
    assert f"On the {evaluation.incumbent_rows:,} rows with a score" in workspace.page.read_text()


def test_an_incumbent_that_saw_the_labels_heads_the_page_with_a_warning(rng):
    x, luck = rng.normal(size=(2, ROWS))
    table = {"x": x, "old": x + luck / 2, "y": x + luck > 0}
    lay_table(table, declared={"old": {"role": "incumbent"}})
    run_stages(settings=TREES)
    text = summary_text(Evaluation.load(workspace.work.evaluation))
    assert "loses to the score already in use" in text.headline
    assert any("trained on these rows" in reason for reason in text.reasons)


def test_a_champion_that_outliers_make_useless_is_not_recommended(rng):
    x = rng.normal(size=ROWS)
    target = np.where(np.arange(ROWS) % 300 == 7, 1e9, 50 + 10 * x + rng.normal(size=ROWS))
    lay_table({"x": x, "y": target}, "regression")
    run_stages(settings=TREES)
    text = summary_text(Evaluation.load(workspace.work.evaluation))
    assert "no better than always predicting the average" in text.headline
    assert "ship" not in (text.headline + text.summary).lower()


def test_what_a_second_kind_of_tree_adds_is_not_credited_to_an_untrained_network(rng):
    x = rng.normal(size=(3, ROWS))
    table = {"a": x[0], "b": x[1], "y": x[0] * x[1] + x[2] / 5}
    lay_table(table, "regression")
    crippled = {"gbt.max_rounds": 6, "mlp.learning_rate": 1e-9, "mlp.epochs": 1}
    run_stages(settings=TREES | crippled | {"roster": roster("forest", "mlp")})
    evaluation = Evaluation.load(workspace.work.evaluation)
    assert evaluation.ruling.standings["blend"] == "wins"
    assert evaluation.records["blend"].members["mlp"] == 0
    assert evaluation.over_tree_blend.high < 0.01
    assert evaluation.ruling.outcome == "baseline"
