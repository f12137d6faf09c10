import lightgbm
import numpy as np
import onnx
import pytest

from tabverdict.graph import Graph
from tabverdict.models.trees.graph import add_trees
from tabverdict.models.trees.leaf_masks import LeafMasks
from tabverdict.models.trees.model_text import read_trees
from tabverdict.models.trees.traversal import add_walk
from tabverdict.runtime.session import open_session

ROWS = 3000
CATEGORIES = [3, 4]
OBJECTIVES = {
    "binary": {"objective": "binary"},
    "multiclass": {"objective": "multiclass", "num_class": 3},
    "regression": {"objective": "regression"},
    "poisson": {"objective": "poisson"},
    "extra trees": {"objective": "regression", "extra_trees": True},
}
FOREST = {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1}


def by_walking(graph, features, text):
    return add_walk(graph, features, read_trees(text))


def by_masks(graph, features, text):
    return LeafMasks(read_trees(text)).add_to(graph, features)


both_ways = pytest.mark.parametrize("add", [by_walking, by_masks])


def make_table():
    """A number without blanks, one with, a count, and categories of 5 and 200 levels."""
    rng = np.random.default_rng(0)
    x = np.column_stack(
        [rng.normal(size=(ROWS, 2)), *(rng.integers(0, n, ROWS) for n in (4, 5, 200))]
    )
    x[:, 2] -= 1
    signal = x[:, 0] * x[:, 2] + x[:, 1] + x[:, 3] % 2 + rng.normal(size=200)[x[:, 4].astype(int)]
    for column in (1, 3):
        x[rng.random(ROWS) < 0.2, column] = np.nan
    return x, signal + 2 * np.isnan(x[:, 1])


def train(x, y, rounds=25, categories=(), **params):
    params = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5, **params}
    data = lightgbm.Dataset(x, y, categorical_feature=list(categories), params=params)
    return lightgbm.train(params, data, rounds)


def train_on_table(**params):
    x, signal = make_table()
    classes = {"binary": 2, "multiclass": 3}.get(params["objective"])
    y = np.abs(signal) if classes is None else signal.argsort().argsort() * classes // ROWS
    return train(x, y, categories=CATEGORIES, **params)


def export(add, booster):
    graph = Graph()
    scores = add(graph, graph.input("x", float, booster.num_feature()), booster.model_to_string())
    graph.output("scores", scores, float, booster.num_model_per_iteration())
    return graph.build()


def score(add, booster, x):
    return open_session(export(add, booster).SerializeToString(), 1).run(None, {"x": x})[0]


def assert_same_scores(add, booster, x, divisor=1):
    expected = booster.predict(x, raw_score=True, num_threads=1).reshape(len(x), -1) / divisor
    np.testing.assert_allclose(score(add, booster, x), expected, rtol=0, atol=1e-12)


def hard_rows(booster):
    """Values on and beside every split, blanks in every column, and unseen codes."""
    rng = np.random.default_rng(1)
    trees = [tree for trees in read_trees(booster.model_to_string()) for tree in trees]
    columns = []
    for column in range(booster.num_feature()):
        if column in CATEGORIES:
            values = np.arange(260.0 if column == 4 else 8.0)
        else:
            splits = np.concatenate([tree.thresholds[tree.features == column] for tree in trees])
            beside = [np.nextafter(splits, -np.inf), np.nextafter(splits, np.inf)]
            values = np.concatenate([splits, *beside, [0, -np.inf, np.inf, 1e-40, -1e-40]])
        columns.append(np.where(rng.random(ROWS) < 0.1, np.nan, rng.choice(values, ROWS)))
    return np.column_stack(columns)


@both_ways
@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("leaves", [2, 6, 32, 64])
def test_scores_are_lightgbms_on_splits_blanks_and_unseen_codes(add, objective, leaves):
    booster = train_on_table(num_leaves=leaves, **OBJECTIVES[objective])
    assert_same_scores(add, booster, hard_rows(booster))


@both_ways
@pytest.mark.parametrize("objective", ["binary", "multiclass"])
def test_a_forest_is_averaged(add, objective):
    booster = train_on_table(**OBJECTIVES[objective], **FOREST)
    assert_same_scores(add, booster, hard_rows(booster), divisor=booster.current_iteration())


@both_ways
def test_a_blank_unseen_in_training_goes_where_zero_does(add):
    x = np.linspace(-5, 1, 200)[:, None]
    booster = train(x, x[:, 0] < -2)
    blank, zero, low = score(add, booster, np.array([[np.nan], [0], [-4]]))
    assert blank == zero != low
    assert_same_scores(add, booster, np.array([[np.nan]]))


@both_ways
def test_integers_that_float32_would_merge_stay_apart(add):
    x = np.tile([16777216.0, 16777217.0], 100)[:, None]
    booster = train(x, np.tile([0, 1], 100))
    assert np.ptp(score(add, booster, x[:2])) > 0.5
    assert_same_scores(add, booster, x[:2])


@both_ways
def test_trees_of_one_leaf_count_beside_others(add):
    x, signal = make_table()
    booster = train(x, signal > 0, objective="multiclass", num_class=3)
    assert len(read_trees(booster.model_to_string())[2][0].leaves) == 1
    assert_same_scores(add, booster, x)


def test_a_model_without_any_split_gives_its_constant():
    x = np.ones((50, 2))
    assert score(add_trees, train(x, np.arange(50)), x[:2]).tolist() == [[24.5], [24.5]]


@both_ways
def test_a_score_does_not_depend_on_its_batch(add):
    booster = train_on_table(num_leaves=7, **OBJECTIVES["multiclass"])
    x = hard_rows(booster)[:9]
    alone = [score(add, booster, row[None])[0] for row in x]
    np.testing.assert_array_equal(score(add, booster, x), alone)


@pytest.mark.parametrize(("leaves", "masked"), [(31, True), (100, False)])
def test_small_trees_are_masked_and_large_ones_walked(leaves, masked):
    booster = train_on_table(objective="regression", num_leaves=leaves, min_data_in_leaf=2)
    model = export(add_trees, booster)
    onnx.checker.check_model(model, full_check=True)
    assert any(node.op_type == "BitwiseAnd" for node in model.graph.node) == masked
    assert_same_scores(add_trees, booster, hard_rows(booster))
