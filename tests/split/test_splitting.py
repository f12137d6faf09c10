import numpy as np
import pytest

from tabverdict.errors import InputError
from tabverdict.io.parquet import read_table
from tabverdict.split.plan import Plan, default_folds, plan_folds
from tabverdict.split.record import SplitRecord
from tabverdict.split.rule import Rule
from tests.audit.projects import DAY, START, honest, run_split
from tests.projects import workspace

DATED = {"day": {"type": "time"}}


def outputs():
    return (
        read_table(workspace.work.development).to_pandas(),
        read_table(workspace.work.test).to_pandas(),
        Plan.load(workspace.work.plan),
        SplitRecord.load(workspace.work.split_record),
    )


def every_split(development, test, plan):
    """Training and held-out rows at each level: test, folds, cross-fitting and encoding folds."""
    yield development, test
    held_out = development.iloc[plan.validation_rows]
    for fold in plan.cross_fitting:
        yield held_out.iloc[fold.train], held_out.iloc[fold.validation]
    for fold in plan.folds:
        train = development.iloc[fold.train]
        yield train, development.iloc[fold.validation]
        for inner in plan.inner(fold.train, seed=3):
            yield train.iloc[inner.train], train.iloc[inner.validation]


@pytest.mark.parametrize("rule", ["random", "entity", "time", "time_entity"])
@pytest.mark.parametrize("seed", range(9))
def test_every_inner_split_obeys_the_outer_rule(rule, seed):
    rng = np.random.default_rng(seed)
    rows, task = int(rng.integers(1500, 3000)), ["binary", "multiclass", "regression"][seed % 3]
    table = honest(rng, task, rows)
    table["who"] = (rng.pareto(3, rows) * rng.choice([60, 600])).astype(int)
    table["day"] = START + DAY * rng.integers(0, rng.choice([120, 2000]), rows)
    copied = np.concatenate([np.arange(rows), rng.integers(0, rows, 200)])
    table = {name: values[copied] for name, values in table.items()}
    gap = int(rng.choice([0, 3])) if "time" in rule else 0
    folds = [None, 1, 4][seed // 3]
    settings = {"split.rule": rule, "split.gap": f"{gap}d", "split.folds": folds}
    settings |= {"seed": seed, "split.seed": seed}
    run_split(table, task=task, time="day", entity="who", declared=DATED, settings=settings)

    development, test, plan, record = outputs()
    for train, held_out in every_split(development, test, plan):
        assert len(train) and len(held_out)
        assert not set(train["x"]) & set(held_out["x"])
        if "entity" in rule:
            assert not set(train["who"]) & set(held_out["who"])
        if "time" in rule:
            assert train["day"].max() + gap * DAY < held_out["day"].min()
    assert len(set(plan.validation_rows)) == len(plan.validation_rows)
    assert len(set(plan.scored)) == len(plan.scored) == record.scored_rows
    fold_of = np.repeat(range(len(plan.folds)), [len(fold.validation) for fold in plan.folds])
    assert all(len(set(fold_of[fold.validation])) == 1 for fold in plan.cross_fitting)
    assert (plan.groups is not None, plan.times is not None) == ("entity" in rule, "time" in rule)
    counts = record.counts
    assert (counts.development, counts.test) == (len(development), len(test))
    assert counts.development + counts.test + counts.left_out == counts.read == rows + 200


def test_a_random_split_gives_each_fold_its_share_of_a_rare_class(rng):
    run_split(honest(rng, rows=1000) | {"y": np.arange(1000) < 25})
    development, test, plan, _ = outputs()
    assert (len(test), test["y"].sum()) == (200, 5)
    assert [development["y"].iloc[fold.validation].sum() for fold in plan.folds] == [4] * 5
    assert sorted(plan.validation_rows) == list(plan.scored) == list(range(800))


def test_rows_that_are_alike_by_chance_are_not_kept_together(rng):
    table = {name: rng.integers(0, 3, 2000) for name in "abc"} | {"y": rng.random(2000) < 0.3}
    run_split(table)
    development, test, _, record = outputs()
    assert record.duplicates_together == 0
    assert len(test.drop_duplicates(list("abc"))) == 27 == len(development.groupby(list("abc")))


def test_a_large_set_of_duplicates_does_not_unbalance_the_folds(rng):
    table = honest(rng, rows=2000) | {f"n{i}": rng.normal(size=2000) for i in range(9)}
    copied = np.where(np.arange(2000) < 300, 0, np.arange(2000))
    run_split({name: values[copied] for name, values in table.items()})
    *_, record = outputs()
    assert record.duplicates_apart == 299
    assert np.ptp([fold.held_rows for fold in record.folds]) <= 2


def test_one_huge_entity_leaves_every_fold_some_rows(rng):
    who = np.where(rng.random(3000) < 0.5, 0, rng.integers(1, 300, 3000))
    run_split(honest(rng) | {"who": who}, entity="who")
    *_, record = outputs()
    assert 450 < record.counts.test < 750
    assert len(record.folds) == 5
    assert min(fold.held_rows for fold in record.folds) > 100


def test_rows_without_an_entity_are_not_one_entity(rng):
    who = np.where(rng.random(3000) < 0.5, "", rng.integers(1, 300, 3000).astype(str))
    run_split(honest(rng) | {"who": who}, entity="who")
    development, test, *_ = outputs()
    assert (development["who"] == "").any() and (test["who"] == "").any()


def test_forward_folds_validate_on_the_latest_rows_and_score_after_a_warm_up(rng):
    run_split(
        honest(rng, rows=1000) | {"day": START + DAY * np.arange(1000)}, time="day", declared=DATED
    )
    _, _, plan, record = outputs()
    assert list(plan.validation_rows) == list(range(440, 800))
    assert list(plan.scored) == list(range(60, 360))
    assert (record.boundaries.train_end, record.boundaries.held_start) == (
        "2024-03-17",
        "2024-03-18",
    )


def test_four_yearly_snapshots_are_enough(rng):
    run_split(honest(rng) | {"year": rng.integers(2020, 2024, 3000)}, time="year")
    *_, record = outputs()
    assert [fold.held_start for fold in record.folds] == ["2021", "2022"]
    assert record.boundaries.held_start == "2023"


def test_rows_without_a_time_are_dropped_and_counted(rng):
    run_split(
        honest(rng) | {"t": np.where(np.arange(3000) < 7, np.nan, rng.random(3000))}, time="t"
    )
    counts = outputs()[-1].counts
    assert (counts.without_time, counts.development + counts.test) == (7, 2993)


def test_the_users_test_table_is_used_whole_and_its_features_hold_no_label(rng):
    table, test = honest(rng), honest(rng, rows=300)
    run_split(
        table | {"copy": table["y"]},
        test | {"copy": test["y"]},
        declared={"copy": {"role": "ignore"}},
    )
    development, held_out, *_ = outputs()
    assert (len(development), list(held_out["x"])) == (3000, list(test["x"]))
    assert read_table(workspace.work.test_features).column_names == ["x", "z", "colour"]


def test_a_class_with_one_row_is_trained_on(rng):
    table = honest(rng, "multiclass", 500)
    table["y"][17] = 3
    run_split(table, task="multiclass")
    assert (outputs()[0]["y"] == 3).sum() == 1


def test_folds_adapt_to_size():
    sizes = [9_999, 10_000, 200_000, 200_001]
    assert [default_folds(rows, by_time=False)[0] for rows in sizes] == [5, 3, 3, 1]
    assert [default_folds(rows, by_time=True)[0] for rows in sizes] == [3, 3, 3, 1]
    plan = plan_folds(Rule(np.zeros(2_000_000, np.int8)), 1, seed=0)
    assert len(plan.validation_rows) == len(plan.scored) == 300_000


@pytest.mark.parametrize(
    ("rows", "changes", "options", "message"),
    [
        (20, {}, {}, "Only 20 labelled rows"),
        (500, {"y": np.arange(500) < 3}, {}, "Only 3 development rows have 'y' = 1"),
        (500, {"y": np.ones(500)}, {"task": "regression"}, "one value"),
        (500, {"t": np.ones(500)}, {"time": "t"}, "more distinct values"),
        (500, {"t": np.arange(500) % 3}, {"time": "t"}, "2 distinct times"),
        (500, {"who": np.ones(500)}, {"entity": "who"}, "0 test rows"),
        (500, {}, {"settings": {"split.rule": "time"}}, "names no time column"),
        (500, {}, {"settings": {"split.gap": "3d"}}, "needs a split by time"),
        (500, {}, {"settings": {"split.gap": "3 months"}}, "split.gap"),
        (500, {}, {"time": "x", "settings": {"split.gap": "3d"}}, "without a unit"),
        (
            500,
            {"day": DAY * np.arange(500)},
            {"time": "day", "declared": DATED, "settings": {"split.gap": 3}},
            "needs a unit, as in 3d",
        ),
    ],
)
def test_what_cannot_be_split_gets_a_clear_error(rng, rows, changes, options, message):
    with pytest.raises(InputError, match=message):
        run_split(honest(rng, rows=rows) | changes, **options)
