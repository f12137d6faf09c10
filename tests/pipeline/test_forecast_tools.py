"""What a forecaster gets beside the prediction: a naive reference, quantiles and charts."""

import json
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

import tabverdict
from tabverdict.errors import InputError
from tabverdict.io.documents import check
from tabverdict.models.records import OutOfFold
from tabverdict.report.summary_text import summary_text
from tabverdict.split.plan import Plan
from tabverdict.table.overrides import parse_overrides
from tabverdict.table.schema import Target
from tabverdict.verdict.evaluation import Evaluation
from tests.browser import needs_browser, open_page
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


def panel(values, step="7D"):
    """`values` is [times, series]."""
    times = pd.date_range("2020-01-06", periods=len(values), freq=step)
    index = pd.MultiIndex.from_product([times, map("s{}".format, range(values.shape[1]))])
    return pd.Series(values.ravel(), index).rename_axis(["when", "shop"]).reset_index(name="y")


@pytest.fixture(scope="module")
def walks(tmp_path_factory):
    """Random walks of very different sizes, whose last 40 weeks the project has not seen."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("walks")
    table = panel(np.exp(rng.normal(0, 0.03, (160, 60)).cumsum(axis=0) + np.linspace(2, 14, 60)))
    history = {"last": {"stat": "last", "level": True}, "lead": {"stat": "lead"}}
    with chdir(folder):
        keys = {"time": "when", "series": ["shop"], "horizon": "8w", "history": history}
        lay_table(table[:7200], "regression", **keys)
        declare_target(quantiles=[0.1, 0.9])
        run_stages(settings=TREES | {"verdict.metric": "wape"})
    return folder, table


def test_later_rows_are_covered_at_every_lead_and_size(walks):
    folder, table = walks
    model = tabverdict.load(folder / workspace.model_file("champion"))
    found = pd.concat(
        model.predict(table[start : start + 480], history=table[:start])
        for start in range(7200, 9600, 480)
    )
    covered = table["y"][7200:].between(found["prediction_low"], found["prediction_high"])
    covered = covered.to_numpy().reshape(5, 2, 4, 2, 30)
    assert covered.mean(axis=(0, 2, 4)) == pytest.approx(0.9, abs=0.06)


def test_the_naive_forecast_has_the_models_origins(walks):
    folder, _ = walks
    evaluation = Evaluation.load(folder / workspace.work.evaluation)
    curve, week = evaluation.by_lead["naive"], 7 * 86_400
    assert curve.x == pytest.approx(week * np.arange(1, 9), rel=1e-5)
    assert curve.y[-1] > 2 * curve.y[0]
    tracked = json.loads((folder / workspace.metrics).read_text())["naive"]
    assert min(curve.y) < tracked["wape"] < max(curve.y)
    assert "Against the naive forecast" in (folder / workspace.summary).read_text()


def test_a_clear_loss_to_the_naive_forecast_heads_the_page(walks):
    evaluation = Evaluation.load(walks[0] / workspace.work.evaluation)
    gains = evaluation.over_references
    gains["naive"] = gains["naive"].model_copy(update={"low": -0.3, "gain": -0.2, "high": -0.1})
    assert summary_text(evaluation).headline.endswith("loses to the naive forecast.")


@needs_browser
def test_the_charts_fit_a_phone_and_paper(walks):
    with open_page(walks[0] / workspace.page) as page:
        assert page.faults(390) == page.faults(1200) == page.faults_in_print() == []
        text = " ".join(page.sheets())
    for words in ("Forecast against actual", "WAPE by lead", "Weeks ahead", "Rows at or below"):
        assert words in text


def naive_predictions(table, task, **keys):
    lay_table(table, task, time="when", series=["shop"], **keys)
    run_stages(last="features")
    run_stages("anchors", "anchors")
    plan = Plan.load(workspace.work.plan)
    rows = pd.read_parquet(workspace.work.development).iloc[plan.validation_rows[plan.scored]]
    return rows, OutOfFold.load(workspace.work.anchors / "naive").predictions[0, plan.scored, 0]


def test_the_naive_forecast_repeats_the_week_and_gives_a_new_series_the_mean():
    week = np.random.default_rng(0).uniform(10, 20, (7, 6))
    table = panel(np.tile(week, (20, 1)), "1D")
    table = table[(table["shop"] != "s0") | (table["when"] >= "2020-04-20")]
    rows, naive = naive_predictions(table, "regression", horizon="10d")
    is_new = (rows["shop"] == "s0").to_numpy()
    assert naive[~is_new] == pytest.approx(rows["y"][~is_new].to_numpy())
    assert naive[is_new][0] == pytest.approx(week[:, 1:].mean(), rel=0.02)


def test_the_naive_forecast_of_an_event_is_its_series_past_rate():
    rates = np.linspace(0.1, 0.9, 6)
    table = panel((np.random.default_rng(0).random((400, 6)) < rates).astype(int))
    rows, naive = naive_predictions(table, "binary")
    assert pd.Series(naive).groupby(rows["shop"].to_numpy()).mean().tolist() == pytest.approx(
        rates, abs=0.1
    )


@pytest.mark.parametrize(
    ("metric", "monotone", "models"),
    [("mae", None, ["forest", "mlp"]), ("wape", "increasing", [])],
)
def test_judging_by_absolute_error_trains_for_the_median(metric, monotone, models):
    rng = np.random.default_rng(0)
    x, grid = rng.uniform(1, 5, 3000), np.linspace(1.2, 4.8, 50)
    # The mean is 1.65 times the median.
    lay_table(
        {"x": x, "y": x * rng.lognormal(size=3000)}, "regression", {"x": {"monotone": monotone}}
    )
    settings = {
        "roster": roster("forest", *models),
        "forest.min_rows_in_leaf": 50,
        "mlp.epochs": 20,
    }
    run_stages(last="anchors", settings=TREES | settings | {"verdict.metric": metric})
    for name in ("gbt", "blend", *models):
        model = tabverdict.load(workspace.model_file(name))
        found = model.predict(pd.DataFrame({"x": grid}), explain=1)
        assert np.abs(found["prediction"] / grid - 1).mean() < 0.2, name
        assert (found["base_score"] + found["reason_1_effect"]).tolist() == pytest.approx(
            found["prediction"].tolist(), abs=1e-4
        )
        assert not monotone or found["prediction"].is_monotonic_increasing
    constant = OutOfFold.load(workspace.work.anchors / "constant").predictions
    assert constant.mean() == pytest.approx(2.8, abs=0.2)
