import numpy as np
import pytest

from tests.audit.projects import DAY, START, honest, run_audit, verdicts

TASKS = ["binary", "multiclass", "regression"]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("rows", [60, 400, 5000])
def test_a_leak_free_table_has_no_warning(task, rows):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        table = honest(rng, task, rows) | {
            "shop": rng.integers(0, rows // 3, rows).astype(str),
            "sparse": np.where(rng.random(rows) < 0.7, np.nan, rng.poisson(2, rows)),
            "constant": np.ones(rows),
            "empty": np.full(rows, np.nan),
            "blank": np.full(rows, ""),
        }
        result = run_audit(table, task=task)
        assert [each for each in result.findings if each.severity != "info"] == []


@pytest.mark.parametrize("task", TASKS)
def test_the_target_in_disguise_blocks(rng, task):
    table = honest(rng, task)
    disguised = np.exp(table["y"] / 20) if task == "regression" else table["y"].astype(str)
    result = run_audit(table | {"status": disguised}, task=task)
    assert [each.columns for each in result.blocking] == [["status"]]
    assert result.unreviewed[0].column == "status"


def test_a_label_copied_with_a_few_mistakes_blocks(rng):
    table = honest(rng)
    table["flag"] = (table["y"] == 1) ^ (rng.random(3000) < 0.03)
    assert verdicts(run_audit(table), "flag") == {"column_gives_target": "block"}


def test_the_number_behind_a_very_rare_class_blocks(rng):
    table = honest(rng, rows=20_000)
    table["days_overdue"] = rng.exponential(15, 20_000)
    table["y"] = table["days_overdue"] > 90
    assert verdicts(run_audit(table), "days_overdue") == {"column_gives_target": "block"}


def test_a_word_that_gives_the_class_away_blocks(rng):
    table = honest(rng)
    table["note"] = [
        f"Call {rng.integers(10**6)}: client {'Cancelled.' if y else 'is fine'}" for y in table["y"]
    ]
    result = run_audit(table, declared={"note": {"type": "text"}})
    assert verdicts(result, "note") == {"column_gives_target": "block"}


@pytest.mark.parametrize("task", TASKS)
def test_a_strong_legitimate_column_only_warns(rng, task):
    table = honest(rng, task)
    noise = {"binary": 0.75, "multiclass": 0.4, "regression": 0.25}[task] * table["y"].std()
    table["score"] = rng.normal(table["y"], noise)
    result = run_audit(table, task=task)
    assert verdicts(result, "score") == {"column_gives_target": "warn"}


def test_a_predictive_column_of_an_easy_table_only_warns(rng):
    y = rng.random(3000) < 0.5
    table = {f"trait{i}": y ^ (rng.random(3000) < 0.15) for i in range(8)}
    result = run_audit(table | {"odour": y ^ (rng.random(3000) < 0.02), "y": y})
    assert verdicts(result, "odour") == {"column_gives_target": "warn"}


def test_the_previous_price_only_warns(rng):
    prices = 500 + rng.normal(size=4001).cumsum()
    table = {"day": START + DAY * np.arange(4000), "previous": prices[:-1], "y": prices[1:]}
    result = run_audit(table, task="regression", time="day", declared={"day": {"type": "time"}})
    assert verdicts(result, "previous")["column_gives_target"] == "warn"
    assert not result.blocking


def test_being_missing_can_give_the_target_away(rng):
    table = honest(rng)
    filled = (table["y"] == 1) ^ (rng.random(3000) < 0.02)
    table["boat"] = np.where(filled, rng.normal(size=3000), np.nan)
    assert verdicts(run_audit(table), "boat") == {"missingness_gives_target": "block"}


@pytest.mark.parametrize(("share", "severity"), [(0.15, "warn"), (0.65, "block")])
def test_a_field_filled_in_for_part_of_one_class_is_found(rng, share, severity):
    table = honest(rng)
    table["refund"] = table["y"] * (rng.random(3000) < share) * rng.uniform(1, 99, 3000)
    assert verdicts(run_audit(table), "refund") == {"value_gives_class": severity}


def test_a_code_that_settles_one_of_several_classes_is_found(rng):
    table = honest(rng, "multiclass")
    settled = (table["y"] == 2) & (rng.random(3000) < 0.2)
    table["discharge"] = np.where(settled, "died", rng.choice(["home", "ward"], 3000))
    (finding,) = run_audit(table, task="multiclass").findings
    assert finding.code == "value_gives_class"
    assert "'discharge' is 'died'" in finding.message
    assert "y = 2" in finding.message


def test_a_field_that_settles_whether_an_amount_is_zero_is_found(rng):
    table = honest(rng, "regression")
    table["y"] *= rng.random(3000) < 0.3
    table["assessor"] = np.where((table["y"] != 0) & (rng.random(3000) < 0.3), "Kim", "")
    result = run_audit(table, task="regression")
    assert verdicts(result, "assessor") == {"value_gives_class": "warn"}


FORMULAS = {
    "sum": ("abc", lambda a, b, c, rate: a + b + c),
    "difference": ("ab", lambda a, b, c, rate: a - b),
    "rounded product": ("ab", lambda a, b, c, rate: (a * b).round(2)),
    "ratio": ("ac", lambda a, b, c, rate: 100 * a / c),
    "weighted sum": ("abc", lambda a, b, c, rate: 0.2 * a + 0.3 * b + 0.5 * c),
    "product plus a fee": ("abc", lambda a, b, c, rate: a * b / 10 + 3 * c),
    "discounted": ("abr", lambda a, b, c, rate: a * b * (1 - rate)),
}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("untidy", [False, True])
def test_a_formula_blocks_exactly_its_columns(rng, name, untidy):
    names, formula = FORMULAS[name]
    terms = dict(zip("abc", rng.lognormal(3, 0.5, (3, 3000)), strict=True))
    terms["r"] = rng.uniform(0, 0.6, 3000)
    y = formula(*terms.values())
    if untidy:
        y = np.where(rng.random(3000) < 0.03, rng.permutation(y), y)
        terms["a"] = np.where(rng.random(3000) < 0.1, np.nan, terms["a"])
    noise = {f"n{i}": rng.lognormal(size=3000) for i in range(20)}
    (finding,) = run_audit(noise | terms | {"y": y}, task="regression").blocking
    assert (finding.code, set(finding.columns)) == ("target_is_formula", set(names))


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_the_time_between_two_timestamps_blocks(rng, task):
    table = honest(rng)
    minutes = rng.exponential(20, 3000)
    table["planned"] = START + rng.uniform(0, 365 * DAY, 3000)
    table["actual"] = table["planned"] + 60 * minutes
    table["y"] = minutes > 15 if task == "binary" else minutes
    times = {"planned": {"type": "time"}, "actual": {"type": "time"}}
    (finding,) = run_audit(table, task=task, declared=times).blocking
    assert (finding.code, set(finding.columns)) == ("target_is_formula", {"planned", "actual"})


def test_a_sum_of_small_counts_blocks(rng):
    a, b, c = rng.poisson(0.3, (3, 3000))
    (finding,) = run_audit({"a": a, "b": b, "c": c, "y": a + b}, task="regression").blocking
    assert set(finding.columns) == {"a", "b"}


def test_a_nearly_linear_target_is_no_formula(rng):
    a, b, c = rng.normal(size=(3, 3000))
    y = 3 * a + 2 * b - c + 0.1 * rng.normal(size=3000)
    assert not run_audit({"a": a, "b": b, "c": c, "y": y}, task="regression").findings


@pytest.mark.parametrize("share", [0.3, 0.55])
@pytest.mark.parametrize("name", ["difference", "rounded product", "discounted", "weighted sum"])
def test_a_formula_that_holds_on_part_of_the_rows_warns(rng, name, share):
    names, formula = FORMULAS[name]
    terms = dict(zip("abc", rng.lognormal(3, 0.5, (3, 3000)), strict=True))
    terms["r"] = rng.uniform(0, 0.6, 3000)
    y = formula(*terms.values()) * np.where(rng.random(3000) < share, 1, rng.uniform(1.1, 2, 3000))
    findings = run_audit(terms | {"y": y}, task="regression").findings
    (finding,) = [each for each in findings if each.code == "target_is_formula"]
    assert (finding.severity, set(finding.columns)) == ("warn", set(names))


def shops(rng, count, noise, even=False):
    shop = np.tile(np.arange(count), 3000 // count)
    level = np.geomspace(10, 1e5, count) if even else rng.lognormal(5, 2, count)
    y = rng.permutation(level)[shop] * rng.lognormal(0, noise, len(shop))
    return {"shop": shop.astype(str), "day": np.arange(len(shop)) // count, "y": y}


@pytest.mark.parametrize("keys", [{}, {"time": "day"}], ids=str)
@pytest.mark.parametrize(
    ("count", "noise", "even"),
    [(15, 0.02, True), (40, 0.1, True), (30, 0.01, False), (300, 0.05, False)],
)
def test_groups_of_widely_different_levels_only_warn(rng, count, noise, even, keys):
    table = shops(rng, count, noise, even)
    result = run_audit(table, task="regression", **keys)
    assert "differ widely in level" in result.findings[0].message
    assert not result.blocking


def test_a_groups_number_and_size_only_warn_and_the_targets_band_still_blocks(rng):
    table = shops(rng, 40, 0.05)
    table["shop"] = table["shop"].astype(int)
    table["area"] = (table["y"][:40] * rng.lognormal(0, 0.05, 40))[table["shop"]]
    table["band"] = np.log(table["y"]).round(1).astype(str)
    result = run_audit(table, task="regression", time="day")
    assert [each.columns for each in result.blocking] == [["band"]]


@pytest.mark.parametrize(
    "disguise",
    [
        lambda y: (y // 3).astype(str),
        lambda y: np.digitize(y, np.quantile(y, [0.2, 0.5, 0.7])).astype(str),
        lambda y: y.astype(str),
        lambda y: np.round(100 * y + 20 * np.sin(np.arange(len(y)))) // 10,
        lambda y: y // 3 * 7919 % 101,
    ],
    ids=["bands", "four bands", "text", "noisy copy", "coded bands"],
)
@pytest.mark.parametrize("digits", [0, 1])
def test_a_column_cut_from_a_regression_target_blocks(rng, disguise, digits):
    table = honest(rng, "regression")
    table["y"] = table["y"].round(digits)
    result = run_audit(table | {"tier": disguise(table["y"])}, task="regression")
    assert [each.columns for each in result.blocking] == [["tier"]]


def customers(rng, task, count=500, rows=4000):
    table = honest(rng, task, rows)
    customer = rng.integers(0, count, rows)
    trait = rng.normal(size=count)[customer]
    signal = table["x"] + trait + rng.normal(size=rows)
    y = {"binary": signal > 1, "multiclass": np.digitize(signal, [-1, 1]), "regression": signal}
    day = START + DAY * np.sort(rng.integers(0, 500, rows))
    return table | {"customer": customer, "trait": trait, "day": day, "y": y[task].astype(float)}


def aggregate(table, how, task):
    outcome = table["y"] == 2 if task == "multiclass" else table["y"]
    total = np.bincount(table["customer"], outcome)[table["customer"]]
    count = np.bincount(table["customer"])[table["customer"]]
    return {
        "mean": total / count,
        "sum": total,
        "smoothed": (total + 5 * outcome.mean()) / (count + 5),
        "others": (total - outcome) / np.maximum(count - 1, 1),
    }[how]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("how", ["mean", "sum", "smoothed", "others"])
@pytest.mark.parametrize("keys", [{}, {"entity": "customer"}, {"time": "day"}], ids=str)
def test_an_aggregate_over_a_whole_history_blocks(rng, task, how, keys):
    table = customers(rng, task)
    table["history"] = aggregate(table, how, task)
    result = run_audit(table, task=task, **keys)
    assert [(each.code, each.columns) for each in result.blocking] == [
        ("whole_history_aggregate", ["history"])
    ]
    assert "`by: [customer]`" in result.blocking[0].remedy


@pytest.mark.parametrize("task", TASKS)
def test_an_entitys_true_trait_and_its_past_are_no_aggregates(rng, task):
    table = customers(rng, task)
    past = np.full(4000, np.nan)
    for row, customer in enumerate(table["customer"]):
        if len(earlier := table["y"][:row][table["customer"][:row] == customer]):
            past[row] = earlier.mean()
    result = run_audit(table | {"past": past}, task=task, time="day")
    assert "whole_history_aggregate" not in {each.code for each in result.findings}


def test_one_winner_in_each_race_is_no_aggregate(rng):
    sizes = rng.integers(4, 14, 400)
    race = np.repeat(np.arange(400), sizes)
    y = np.diff(race, prepend=-1)
    table = {"race": race, "runners": sizes[race], "x": rng.normal(size=len(y)), "y": y}
    assert not run_audit(table).blocking


def test_a_count_of_all_of_an_entitys_rows_warns(rng):
    table = customers(rng, "binary")
    table["orders"] = np.bincount(table["customer"])[table["customer"]]
    assert verdicts(run_audit(table), "orders") == {"whole_history_aggregate": "warn"}


@pytest.mark.parametrize(("role", "severity"), [("feature", "block"), ("id", "warn")])
def test_a_row_number_of_a_sorted_file_is_found(rng, role, severity):
    table = honest(rng, "regression")
    order = np.argsort(table["y"] + 10 * rng.normal(size=3000))
    table = {name: values[order] for name, values in table.items()} | {"n": np.arange(3000)}
    result = run_audit(table, task="regression", declared={"n": {"role": role}})
    assert verdicts(result, "n") == {"id_predicts_target": severity}
    assert "row_order_predicts_target" in {each.code for each in result.findings}


def test_an_id_whose_prefix_tells_the_class_is_found(rng):
    table = honest(rng)
    table["ref"] = [f"{'C' if y else 'A'}-{i}" for i, y in enumerate(table["y"])]
    result = run_audit(table, declared={"ref": {"role": "id"}})
    assert verdicts(result, "ref") == {"id_predicts_target": "warn"}
