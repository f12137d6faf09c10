"""What every model of the roster must do, whatever its insides."""

import numpy as np
import pandas as pd
import pytest

import tabverdict
from tabverdict.errors import InputError
from tabverdict.features.layout import CODES, FEATURES
from tabverdict.features.store import fold_data
from tabverdict.models.learner import RAW, Job
from tabverdict.models.records import ModelRecord, OutOfFold
from tabverdict.models.registry import load_learner, model_modules
from tabverdict.project.params import default_params
from tabverdict.runtime.session import open_session
from tabverdict.training.tuning import draw_trials
from tests.projects import QUICK, workspace
from tests.stages import contents, lay_table, roster, run_stages

SECTIONS = {name: load_learner(name).section for name in model_modules()}
ROWS = 1000
PATIENT = {"mlp.epochs": 20, "model.epochs": 20, "gbt.max_rounds": 150, "forest.trees": 16}
UNCALIBRATED = {"roster": roster("mlp", "ndtf", "forest"), "calibration.method": "none"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def chances(name, **rows):
    model = tabverdict.load(workspace.model_file(name))
    return model.predict(pd.DataFrame(rows))["probability_True"].to_numpy()


def lay_ordinary_table(rng, task):
    x, shop = rng.normal(size=ROWS), rng.integers(0, 30, ROWS)
    signal = x + np.sin(shop) + rng.normal(size=ROWS)
    target = {"binary": signal > 0, "multiclass": np.digitize(signal, [-1, 1])}
    table = {"x": x, "shop": [f"s{n}" for n in shop], "y": target.get(task, np.exp(signal / 2))}
    lay_table(table, task)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("binary", {"mlp.norm": "batch", "mlp.activation": "gelu", "model.routing": "hard"}),
        ("multiclass", {"mlp.norm": "layer", "mlp.activation": "selu", "model.routing": "soft"}),
        ("regression", {"mlp.norm": "none", "mlp.activation": "tanh", "mlp.layers": 3}),
    ],
)
def test_the_exported_graph_gives_the_scores_that_were_judged(rng, task, options):
    lay_ordinary_table(rng, task)
    params = run_stages(last="features", settings=options | {"forest.trees": 16})
    files = fold_data(workspace.work.features, 0)
    held = files.validation(scaled=False)
    feeds = {FEATURES: held.features, CODES: held.codes.astype(np.int64)}
    for name in SECTIONS:
        learner = load_learner(name)
        settings, *_ = learner.candidates(params.settings_of(name), ROWS).values()
        step = learner.checkpoints(settings)[-1]
        fold, final = (
            Job(name, settings, files, files.training_rows, x, 0, [step]) for x in (False, True)
        )
        exported = learner.export(final, learner.fit(final).states[step], step)
        session = open_session(exported.graph.SerializeToString(), 1)
        (raw,) = session.run([RAW], {x.name: feeds[x.name] for x in session.get_inputs()})
        scores = np.exp(raw) if exported.log_link else raw
        validation = learner.fit(fold).scores[step][: len(held)]
        ours, judged = map(files.layout.task.predictions, (scores, validation))
        assert judged.std(axis=0).min() > 0.01, name
        np.testing.assert_allclose(ours, judged, atol=1e-4, rtol=1e-4, err_msg=name)


def test_weights_decide_which_rows_are_learned(rng):
    x, heavy = rng.normal(size=ROWS), rng.random(ROWS) < 0.35
    table = {"x": x, "w": np.where(heavy, 50, 1), "y": (x + rng.normal(size=ROWS) > 0) == heavy}
    lay_table(table, declared={"w": {"role": "weight"}})
    run_stages(last="calibrate", settings=UNCALIBRATED | PATIENT)
    for name in SECTIONS:
        low, high = (chances(name, x=side * np.linspace(0.5, 2)).mean() for side in (-1, 1))
        assert low < 0.4 < 0.6 < high, name


@pytest.mark.parametrize(("method", "mean"), [("none", (0.25, 0.6)), ("auto", (0.07, 0.13))])
def test_balanced_classes_raise_the_rare_ones_chance_until_it_is_calibrated(rng, method, mean):
    x = rng.normal(size=ROWS)
    lay_table({"x": x, "y": x + rng.logistic(size=ROWS) > 2.6})
    balanced = {f"{section}.class_weight": "balanced" for section in SECTIONS.values()}
    options = PATIENT | {"split.folds": 4, "calibration.method": method}
    run_stages(last="calibrate", settings=UNCALIBRATED | balanced | options)
    for name in SECTIONS:
        assert mean[0] < chances(name, x=x).mean() < mean[1], name


def test_a_new_category_is_scored_as_the_rare_ones_of_training_were(rng):
    rare = rng.random(ROWS) < 0.25
    shop = [f"s{n}" for n in np.where(rare, 100 + np.arange(ROWS), rng.integers(0, 25, ROWS))]
    lay_table({"shop": shop, "y": rng.random(ROWS) < np.where(rare, 0.8, 0.2)})
    run_stages(last="calibrate", settings=UNCALIBRATED | PATIENT)
    for name in SECTIONS:
        *known, new = chances(name, shop=[*(f"s{n}" for n in range(25)), "never seen"])
        assert np.mean(known) < 0.35 < 0.55 < new, name


def test_focal_loss_makes_a_network_less_sure(rng):
    lay_ordinary_table(rng, "binary")
    spreads = []
    for gamma in (0, 3):
        settings = {"roster": roster("mlp"), "mlp.epochs": 20, "mlp.focal_gamma": gamma}
        run_stages(last="train", settings=settings)
        spreads.append(OutOfFold.load(workspace.work.trained / "mlp").predictions.std())
    assert spreads[1] < 0.7 * spreads[0]


def test_trials_and_repeats_are_recorded_and_follow_the_seed_alone(rng):
    lay_ordinary_table(rng, "binary")
    settings = {"roster": roster("mlp"), "seeds": 2, "gbt.trials": 2, "mlp.trials": 2}
    run_stages(last="train", settings=settings)
    for name in ("gbt", "mlp"):
        assert ModelRecord.load(workspace.work.trained / name).tuning.trials == 2
        first, second = OutOfFold.load(workspace.work.trained / name).predictions[..., 0]
        assert 0.8 < np.corrcoef(first, second)[0, 1] < 0.99999
    before = contents(workspace.work.trained)
    run_stages("train", "train", settings)
    assert contents(workspace.work.trained) == before


@pytest.mark.parametrize("name", SECTIONS)
def test_every_trial_is_a_valid_setting_of_its_own(name):
    block = default_params(QUICK | {f"{SECTIONS[name]}.trials": 40}).settings_of(name)
    start, *_ = load_learner(name).candidates(block, ROWS).values()
    trials = [
        trial.model_dump_json() for trial in draw_trials(load_learner(name), start, 0).values()
    ]
    assert len(set(trials)) == 40
    for trial in trials:
        type(block).model_validate_json(trial)


def test_a_table_that_no_tree_shape_is_for_is_refused_by_name():
    settings = default_params().settings_of("gbt")
    shapes = {
        name: x.model_copy(update={"from_rows": 10**6}) for name, x in settings.shapes.items()
    }
    with pytest.raises(InputError, match=r"gbt\.shapes"):
        load_learner("gbt").candidates(settings.model_copy(update={"shapes": shapes}), ROWS)


@pytest.mark.parametrize(
    ("setting", "rows", "tried"), [(None, 500, [0, 0.2]), (None, 50_000, [0]), (0.1, 500, [0.1])]
)
def test_input_dropout_is_a_candidate_only_where_it_is_left_open(setting, rows, tried):
    block = default_params({"model.input_dropout": setting}).settings_of("ndtf")
    candidates = load_learner("ndtf").candidates(block, rows).values()
    assert [candidate.input_dropout or 0 for candidate in candidates] == tried
