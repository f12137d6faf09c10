import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import f1_score

from tabverdict.calibration.threshold import choose_threshold, outcome_values, realised_values
from tabverdict.errors import InputError
from tabverdict.project.params import default_params
from tabverdict.table.schema import Schema
from tabverdict.verdict.scoring import judging_metric

COLUMNS = {
    "amount": {"type": "number"},
    "limit-2": {"type": "number"},
    "plan": {"type": "category"},
}
BINARY = {"task": "binary", "labels": [0, 1], "positive": 1}


def schema(target=BINARY):
    columns = COLUMNS | {"y": {"type": "number", "role": "target"}}
    return Schema(files={"table": "t.csv"}, target={"column": "y", **target}, columns=columns)


def decision(threshold=None, capacity=None, **values):
    keys = {f"value.{outcome}": x for outcome, x in values.items()}
    keys |= {"threshold": threshold, "capacity": capacity}
    return default_params({f"decision.{key}": x for key, x in keys.items()}).decision


@pytest.fixture
def cases():
    random = np.random.default_rng(0)
    probability = random.beta(1, 3, 300).round(2)
    target = 1.0 * (random.random(300) < probability)
    return probability, target, pa.table({"y": target, "amount": random.lognormal(3, 1, 300)})


@pytest.mark.parametrize(
    ("formula", "worth"),
    [
        (7, 7),
        ("-2.5", -2.5),
        ("amount", 100),
        ("-amount", -100),
        ("0.6 * amount - 5", 55),
        ("amount * -0.5 + 1", -49),
        ("limit-2", 30),
    ],
)
def test_an_outcomes_value_is_a_constant_a_column_or_both(formula, worth):
    table = pa.table({"y": [1.0], "amount": [100.0], "limit-2": [30.0]})
    values = outcome_values(decision(true_positive=formula), schema(), table)
    assert values.tolist() == [[worth, 0, 0, 0]]


def test_an_amount_may_be_blank_only_where_its_outcome_cannot_occur():
    table = pa.table({"y": [1.0, 0.0], "amount": [100.0, np.nan]})
    assert np.isfinite(outcome_values(decision(false_negative="-amount"), schema(), table)).all()
    with pytest.raises(InputError, match="'amount', which is missing in 1 "):
        outcome_values(decision(false_positive="-amount"), schema(), table)


@pytest.mark.parametrize("capacity", [None, 0.1, 0.001])
@pytest.mark.parametrize("weighted", [False, True])
def test_no_threshold_within_capacity_is_worth_more(cases, capacity, weighted):
    probability, target, table = cases
    weight = np.linspace(0.1, 2, 300) if weighted else np.ones(300)
    settings = decision(capacity=capacity, true_positive="0.6 * amount - 5", false_positive=-5)
    values = outcome_values(settings, schema(), table)

    def worth(threshold):
        flagged = probability >= threshold
        if np.average(flagged, weights=weight) > (capacity or 1) + 1e-9:
            return -np.inf
        return weight @ realised_values(values, target, flagged)

    chosen = choose_threshold(probability, target, settings, values, weight)
    assert worth(chosen) == pytest.approx(max(map(worth, [*probability, 2])))


def test_without_values_the_threshold_maximises_f1(cases):
    probability, target, _ = cases
    chosen = choose_threshold(probability, target, decision(), None, None)
    best = max(f1_score(target, probability >= x) for x in np.unique(probability))
    assert f1_score(target, probability >= chosen) == pytest.approx(best)


def test_a_given_threshold_is_kept_unless_it_exceeds_capacity(cases):
    probability, target, _ = cases
    assert choose_threshold(probability, target, decision(0.2), None, None) == 0.2
    raised = choose_threshold(probability, target, decision(0.2, capacity=0.1), None, None)
    assert 0.08 < np.mean(probability >= raised) <= 0.1


def test_money_judges_wherever_values_are_given():
    verdict = default_params().verdict
    assert judging_metric(verdict, decision(), schema()) == "pr_auc"
    assert judging_metric(verdict, decision(false_positive=-1), schema()) == "value"


@pytest.mark.parametrize(
    ("metric", "settings", "target", "message"),
    [
        ("auto", {"true_positive": "2 * amuont"}, BINARY, "true_positive.*'amount'"),
        ("auto", {"true_positive": "plan"}, BINARY, "not a number column"),
        ("auto", {"capacity": 0.1}, {"task": "regression"}, "applies to binary"),
        ("value", {}, BINARY, "gives no outcome a value"),
        ("rmse", {}, BINARY, "does not fit a binary"),
    ],
)
def test_settings_that_do_not_fit_the_table_are_refused(metric, settings, target, message):
    verdict = default_params({"verdict.metric": metric}).verdict
    with pytest.raises(InputError, match=message):
        judging_metric(verdict, decision(**settings), schema(target))
