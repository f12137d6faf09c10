import numpy as np
import pytest

from tests.audit.projects import DAY, START, honest, run_audit, verdicts

DATED = {"day": {"type": "time"}}


def found(result, code):
    return [finding for finding in result.findings if finding.code == code]


def dated(rng, rows=3000, first_day=0):
    days = START + DAY * (first_day + rng.integers(0, 300, rows))
    return honest(rng, rows=rows) | {"day": days}


def people(rng, task):
    """Each has a label of their own, and a height by which a model can tell them apart."""
    person = rng.integers(0, 80, 3000)
    level = rng.normal(size=80)[person]
    y = {"binary": level > 0, "multiclass": np.digitize(level, [-0.5, 0.5]), "regression": level}
    height = rng.normal(size=80)[person] + 0.001 * rng.normal(size=3000)
    return {"who": person.astype(str), "height": height, "y": y[task]}


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_an_undeclared_entity_is_shown_with_its_damage(rng, task):
    result = run_audit(people(rng, task), task=task, declared={"who": {"role": "id"}})
    (finding,) = found(result, "undeclared_entity")
    assert (finding.severity, finding.columns) == ("warn", ["who"])
    assert finding.damage.random > finding.damage.proper + 0.2
    assert f"{finding.damage.proper:.3f}" in finding.message


def test_a_series_and_its_traits_are_meant_to_recur(rng):
    table = people(rng, "regression") | {"day": dated(rng)["day"]}
    table = {"badge": np.char.add("b", table["who"])} | table
    options = {"task": "regression", "declared": DATED, "time": "day"}
    (finding,) = found(run_audit(table, **options), "undeclared_entity")
    assert f"--series {finding.columns[0]}" in finding.remedy
    assert not found(run_audit(table, series=["who"], **options), "undeclared_entity")


def test_a_declared_entity_with_a_constant_label_is_no_leak(rng):
    result = run_audit(people(rng, "binary"), entity="who")
    assert [each for each in result.findings if each.severity != "info"] == []


def test_a_date_under_a_random_split_is_shown_with_its_damage(rng):
    table = dated(rng)
    table["y"] = rng.normal(size=30)[((table["day"] - START) // (10 * DAY)).astype(int)]
    table["y"] += rng.normal(size=3000)
    (finding,) = found(run_audit(table, task="regression", declared=DATED), "undeclared_time")
    assert finding.columns == ["day"]
    assert finding.damage.random > finding.damage.proper + 0.2
    result = run_audit(table, task="regression", declared=DATED, time="day")
    assert not found(result, "undeclared_time")


def test_a_later_timestamp_blocks_when_its_delay_tells_the_outcome(rng):
    table = dated(rng)
    table["closed"] = table["day"] + DAY * rng.normal(30 - 12 * table["y"], 4)
    table["due"] = table["day"] + DAY * rng.integers(10, 60, 3000)
    table["joined"] = table["day"] - DAY * rng.integers(0, 900, 3000)
    table["noon"] = table["day"] + DAY / 2
    declared = {name: {"type": "time"} for name in ("day", "closed", "due", "joined", "noon")}
    result = run_audit(table, time="day", declared=declared)
    assert verdicts(result, "closed") == {"timestamp_after_prediction": "block"}
    assert verdicts(result, "due") == {"timestamp_after_prediction": "warn"}
    assert verdicts(result, "joined") == verdicts(result, "noon") == {}


def test_a_timestamp_is_compared_with_undeclared_year_month_and_day(rng):
    table = honest(rng)
    arrival = np.datetime64("2023-01-01") + rng.integers(0, 700, 3000)
    for name, code in {"stay_year": "%Y", "stay_month": "%B", "stay_day_of_month": "%d"}.items():
        table[name] = [day.strftime(code) for day in arrival.tolist()]
    days = np.where(table["y"] == 1, -rng.integers(0, 60, 3000), rng.integers(1, 9, 3000))
    table["status_date"] = DAY * (arrival.astype(int) + days)
    result = run_audit(table, declared={"status_date": {"type": "time"}})
    assert verdicts(result, "status_date") == {"timestamp_after_prediction": "block"}


def test_a_rate_that_falls_away_at_the_end_suggests_immature_labels(rng):
    table = dated(rng, 8000)
    assert verdicts(run_audit(table, time="day", declared=DATED), "day") == {
        "immature_labels": "info"
    }
    age = (table["day"].max() - table["day"]) / DAY
    table["y"] *= rng.uniform(0, 160, 8000) < age
    assert verdicts(run_audit(table, time="day", declared=DATED), "day") == {
        "immature_labels": "warn"
    }


@pytest.mark.parametrize(("gap", "severity"), [(0, "warn"), ("20d", "info")])
def test_the_gap_must_cover_the_time_that_outcomes_take(rng, gap, severity):
    table = dated(rng)
    table["settled"] = table["day"] + 20 * DAY
    declared = DATED | {"settled": {"type": "time", "available": False}}
    result = run_audit(table, time="day", declared=declared, settings={"split.gap": gap})
    (finding,) = found(result, "immature_labels")
    assert finding.severity == severity
    assert ("split.gap to 20d" in finding.remedy) == (gap == 0)


def test_rows_repeated_in_the_users_test_table_warn(rng):
    table, fresh = honest(rng), honest(rng, rows=500)
    test = {name: np.concatenate([table[name][:70], fresh[name]]) for name in table}
    (finding,) = run_audit(table, test=test).findings
    assert (finding.code, finding.severity) == ("duplicate_rows", "warn")
    assert "70 of 570" in finding.message


def test_a_test_table_that_breaks_the_declared_rule_blocks(rng):
    table = dated(rng) | {"shop": rng.integers(0, 100, 3000)}
    test = dated(rng, 500, first_day=200) | {"shop": rng.integers(90, 150, 500)}
    result = run_audit(table, test=test, time="day", entity="shop", declared=DATED)
    assert {each.code for each in result.blocking} == {"time_overlap", "entity_overlap"}
    test = dated(rng, 500, first_day=300) | {"shop": rng.integers(100, 150, 500)}
    assert not run_audit(table, test=test, time="day", entity="shop", declared=DATED).blocking


def test_a_changed_unit_and_a_renamed_category_are_a_shift(rng):
    test = honest(rng, rows=1000)
    test["x"] *= 10
    test["colour"] = np.char.replace(test["colour"], "red", "rot")
    (finding,) = run_audit(honest(rng), test=test).findings
    assert (finding.code, finding.columns) == ("feature_shift", ["x", "colour"])
