"""What each type of column becomes, read from the graphs that ship."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from tabverdict.features.keys import category_levels, make_key
from tabverdict.features.layout import CODES, DENSE, FEATURES
from tabverdict.features.store import FINAL, fold_data
from tabverdict.graph import Graph
from tabverdict.runtime.feeds import pack
from tabverdict.runtime.session import open_session
from tabverdict.runtime.words import Words
from tabverdict.table.parsing.coerce import coerce_table, frame_table
from tabverdict.table.schema import read_schema
from tests.projects import workspace
from tests.stages import lay_table, run_stages

ROWS = 1500


class Fitted:
    """Preprocessing fitted on all development rows of a table."""

    def __init__(self, table, task="binary", declared=None, settings=None, **schema):
        lay_table(table, task, declared, **schema)
        run_stages(last="features", settings={"split.folds": 1} | (settings or {}))
        self.schema, self.files = (
            read_schema(workspace.schema),
            fold_data(workspace.work.features, FINAL),
        )
        self.layout = self.files.layout

    def output(self, name, rows):
        columns = self.schema.features
        raw = frame_table(pd.DataFrame(rows), columns)
        feeds = pack(coerce_table(raw, columns, self.schema.read, "rows"), columns)
        return open_session(self.files.preprocessing_file.read_bytes(), 1).run([name], feeds)[0]

    def features(self, **rows):
        return self.output(FEATURES, rows)

    def codes(self, **rows):
        return self.output(CODES, rows)

    def dense(self, **rows):
        session = open_session(self.files.scaling_graph, 1)
        return session.run([DENSE], {FEATURES: self.features(**rows)})[0]

    def sources(self):
        return {tuple(sorted(feature.sources)) for feature in self.layout.features}


def coin(rng, chance=0.5):
    return rng.random(ROWS) < chance


def test_trees_get_raw_numbers_and_networks_bounded_ones_with_a_flag(rng):
    x = np.where(coin(rng, 0.1), np.nan, rng.normal(100, 10, ROWS))
    fitted = Fitted({"x": x, "y": coin(rng)}, settings={"features.scaling": "robust"})
    cells = [np.nanmedian(x), 16777217.0, 1e300, -1e300, np.nan]
    np.testing.assert_array_equal(fitted.features(x=cells)[:, 0], cells)
    scaled, flag = fitted.dense(x=cells).T
    np.testing.assert_allclose(scaled, [0, 3, 3, -3, 0], atol=0.05)
    assert flag.tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
def test_standard_scaling_holds_at_any_magnitude(rng, size):
    x = rng.normal(size=ROWS) * size
    fitted = Fitted({"x": x, "y": coin(rng)}, settings={"features.scaling": "standard"})
    assert fitted.dense(x=x)[:, 0].std() == pytest.approx(1, abs=0.05)


def test_a_columns_encoding_overrides_the_settings_and_times_are_always_scaled(rng):
    a, b = rng.normal(50, 5, (2, ROWS))
    when = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 9000, ROWS), "h")
    declared = {"b": {"encoding": {"scaling": "standard", "bins": 4}}}
    table = {"a": a, "b": b, "when": when}
    fitted = Fitted(table | {"y": coin(rng)}, "binary", declared, {"features.scaling": "none"})
    dense = fitted.dense(**table)
    np.testing.assert_allclose(dense[:, 0], a, rtol=1e-6)
    assert np.abs(dense[:, 1:]).max() < 5
    bins = dense[:, -4:]
    assert np.all(bins.sum(axis=1) == 1)
    np.testing.assert_allclose(bins.mean(axis=0), 0.25, atol=0.03)
    assert np.all(np.diff(bins.argmax(axis=1)[np.argsort(b)]) >= 0)


def test_rare_and_new_levels_share_a_bucket_and_letter_case_does_not_matter(rng):
    cells = rng.choice(["Paris", "Rome", "Oslo", ""], ROWS, p=[0.5, 0.3, 0.1, 0.1]).astype(object)
    cells[:2] = "Bern"
    fitted = Fitted({"city": cells, "y": coin(rng)}, settings={"features.min_count": 5})
    asked = ["Paris", "PARIS", "paris", "Rome", "Bern", "Lima"]
    assert fitted.codes(city=asked)[:, 0].tolist() == [1, 1, 1, 2, 0, 0]
    np.testing.assert_array_equal(fitted.features(city=asked)[:, 0], [0, 0, 0, 1, np.nan, np.nan])
    assert fitted.codes(city=[None])[0, 0] > 2


def test_max_tokens_and_embedding_can_be_set_for_one_column(rng):
    table = {name: rng.choice(list("abcdefgh"), ROWS) for name in ("own", "usual")}
    declared = {"own": {"encoding": {"max_tokens": 3, "embedding": 5}}}
    fitted = Fitted(table | {"y": coin(rng)}, "binary", declared, {"features.one_hot_max": 20})
    assert [(code.levels, code.embedding) for code in fitted.layout.codes] == [(4, 5), (9, None)]
    assert set(fitted.codes(**table)[:, 0]) == {0, 1, 2, 3}


def test_a_cross_gives_each_combination_its_own_bucket(rng):
    table = {name: rng.choice(list("abcd"), ROWS) for name in ("first", "second")}
    settings = {"features.cross_buckets": 4096}
    fitted = Fitted(table | {"y": coin(rng)}, settings=settings, crosses=[["first", "second"]])
    buckets = fitted.codes(**table)[:, -1]
    assert len(set(buckets)) == len(set(zip(*table.values(), buckets, strict=True))) == 16
    assert buckets.min() > 0 and buckets.max() < fitted.layout.codes[-1].levels


def test_a_levels_encoding_follows_its_target_and_is_neutral_when_new(rng):
    shop = rng.integers(0, 30, ROWS)
    chances = np.linspace(0.1, 0.9, 30)
    fitted = Fitted({"shop": [f"s{n}" for n in shop], "y": coin(rng, chances[shop])})
    derived = [feature.kind == "derived" for feature in fitted.layout.features]
    encoded = fitted.features(shop=[*(f"s{n}" for n in range(30)), "new"])[:, derived]
    assert np.corrcoef(encoded[:-1, 0], chances)[0, 1] > 0.9
    assert not encoded[-1].any()


def test_only_a_pair_that_says_more_than_its_halves_is_encoded(rng):
    codes = {name: rng.integers(0, 6, ROWS) for name in "abc"}
    table = {name: [f"v{n}" for n in values] for name, values in codes.items()}
    fitted = Fitted(table | {"y": coin(rng, 0.2 + 0.6 * ((codes["a"] + codes["b"]) % 2))})
    assert {names for names in fitted.sources() if len(names) == 2} == {("a", "b")}


@pytest.mark.parametrize(("start", "change"), [("2022", "2030-03-30"), ("1946", "1949-04-08")])
def test_calendar_parts_are_local_on_both_sides_of_a_clock_change(rng, start, change):
    when = pd.Timestamp(start, tz="UTC") + pd.to_timedelta(rng.integers(0, 20_000, ROWS), "h")
    fitted = Fitted({"when": when, "y": coin(rng)}, declared={"when": {"zone": "Europe/Berlin"}})
    asked = pd.date_range(change, periods=600, freq="30min", tz="UTC")
    local, parts = asked.tz_convert("Europe/Berlin"), fitted.features(when=asked).T
    for expected in (local.hour + local.minute / 60, local.day_of_week):
        assert any(np.array_equal(part, expected) for part in parts)
    assert np.isnan(fitted.features(when=[None])).all()


def test_networks_see_no_time_beyond_the_training_range(rng):
    when = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 200, ROWS), "D")
    dense = Fitted({"when": when, "y": coin(rng)}).dense(when=["2023-01-01", "2090-01-01"])
    assert dense[0, 0] == dense[1, 0]


def test_word_order_reaches_the_texts_score_whatever_shares_the_batch(rng):
    phrases = np.array(["not bad but große", "not große but bad"])
    labels = coin(rng)
    table = {"note": phrases[(labels ^ coin(rng, 0.25)).astype(int)], "y": labels}
    fitted = Fitted(table, declared={"note": {"type": "text"}})
    pair = fitted.features(note=phrases)
    assert pair[1, 0] - pair[0, 0] > 1
    crowded = fitted.features(note=[*phrases, "Not Große, but BAD!", "bad " * 900, "", "?"])
    np.testing.assert_array_equal(crowded[:3], pair[[0, 1, 1]])
    assert np.isfinite(crowded).all()


@pytest.mark.parametrize(
    "phrases",
    [("काम", "कम"), ("பால்", "புல்"), ("می\u200cروم", "می روم"), ("\u0301go❤️on", "no on")],
    ids=["Hindi", "Tamil", "Persian", "stray marks"],
)
def test_marks_belong_to_their_word_in_training_and_in_the_graph(rng, phrases):
    labels = coin(rng)
    notes = np.array(phrases)[(labels ^ coin(rng, 0.25)).astype(int)]
    fitted = Fitted({"note": notes, "y": labels}, declared={"note": {"type": "text"}})
    words = Words.of(pa.array(phrases[:1])).spellings
    assert words == (["go", "on"] if "go" in phrases[0] else [phrases[0]])
    first, second, spaced = fitted.features(note=[*phrases, " ".join(words)])
    assert second[0] - first[0] > 1
    np.testing.assert_array_equal(spaced, first)


def test_a_numbers_exact_value_is_found_whatever_its_bytes(rng):
    values = np.append(np.arange(60.0), np.nan)
    picks = rng.integers(0, 61, ROWS)
    fitted = Fitted({"x": values[picks], "y": coin(rng, 0.8 - 0.6 * (picks % 2))})
    session = open_session(fitted.files.preprocessing_file.read_bytes(), 1)
    cells = np.array([[0.0], [-0.0], [np.nan], [-np.nan], [1.0], [0.5]])
    effects = session.run([FEATURES], {"numbers": cells})[0][:, 1]
    assert effects[0] == effects[1] > 0 and effects[2] == effects[3] > 0
    assert effects[4] < effects[5] == 0


def test_no_new_level_passes_for_one_of_many_known_ones():
    count = 200_000  # With 32 bits, nine of these would.
    cells = np.array([f"user{n}" for n in range(2 * count)], object)
    graph, key = Graph(), make_key(("user",), pa.array(cells[:count]), count)
    levels = category_levels(graph, graph.input("cells", object, 1), [key], [True])
    graph.output("levels", levels, np.int64, 1)
    session = open_session(graph.build().SerializeToString(), 1)
    found = session.run(None, {"cells": cells[:, None]})[0][:, 0]
    np.testing.assert_array_equal(found, np.append(key.levels, np.zeros(count)))


def test_a_vectors_score_adds_up_its_weak_elements(rng):
    vectors = rng.normal(size=(ROWS, 20)).astype(np.float32)
    labels = vectors.sum(axis=1) + 3 * rng.normal(size=ROWS) > 0
    fitted = Fitted({"vector": list(vectors), "y": labels})
    training = fitted.files.training(scaled=False)
    *elements, score = (roc_auc_score(training.target, x) for x in training.features.T)
    assert len(elements) == 20
    assert max(elements) < 0.7 < 0.85 < score
    assert np.isfinite(fitted.dense(vector=[None, vectors[0]])).all()


def test_an_unavailable_column_reaches_no_feature_and_weights_average_one(rng):
    table = {"x": rng.normal(size=ROWS), "later": rng.normal(size=ROWS), "w": rng.random(ROWS) * 50}
    declared = {"later": {"available": False}, "w": {"role": "weight"}}
    fitted = Fitted(table | {"y": coin(rng)}, declared=declared)
    assert fitted.sources() == {("x",)}
    weight = fitted.files.training(scaled=False).weight
    assert weight.mean() == pytest.approx(1)
    assert weight.std() > 0.5


@pytest.mark.parametrize(
    ("draw", "log_link"),
    [
        (lambda rng: rng.poisson(0.4, ROWS), True),
        (lambda rng: rng.lognormal(size=ROWS), True),
        (lambda rng: rng.lognormal(size=ROWS) - 1, False),
        (lambda rng: rng.normal(100, 5, ROWS), False),
    ],
    ids=["counts", "skewed", "skewed below zero", "symmetric"],
)
def test_a_skewed_target_that_is_never_negative_gets_a_log_link(rng, draw, log_link):
    table = {"x": rng.normal(size=ROWS), "y": draw(rng)}
    assert Fitted(table, "regression").layout.log_link == log_link
