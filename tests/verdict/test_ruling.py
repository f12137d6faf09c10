from types import SimpleNamespace

import pytest

from tabverdict.models.records import ModelRecord
from tabverdict.project.params import default_params
from tabverdict.verdict.evaluation import Gain, Interval
from tabverdict.verdict.ruling import decide, objections_to

SETTINGS = default_params().verdict
FAMILIES = {"gbt": "trees", "forest": "trees", "mlp": "network", "ndtf": "network"}
WINS, UNDECIDED, LOSES = (0.01, 0.05, 0.09), (-0.02, 0.02, 0.06), (-0.05, -0.03, -0.01)


def record(name, monotone=True):
    return ModelRecord(
        name=name,
        family=FAMILIES.get(name, "blend"),
        recipe={},
        parameters=1,
        settings=1,
        preprocessing=[],
        monotone=monotone,
        members={"gbt": 0.5, "mlp": 0.5} if name == "blend" else {},
    )


def ruling(objections=None, **intervals):
    """Each challenger's interval is (low, gain, high)."""
    gains = {
        name: Gain(
            low=low,
            gain=gain,
            high=high,
            difference=Interval(low=low, estimate=gain, high=high),
            detectable=high - low,
        )
        for name, (low, gain, high) in intervals.items()
    }
    records = {name: record(name) for name in ["gbt", *gains]}
    return decide(gains, records, objections or {}, SETTINGS)


@pytest.mark.parametrize(
    ("interval", "outcome", "champion"),
    [
        (WINS, "network", "mlp"),
        ((0.001, 0.01, 0.02), "network", "mlp"),
        ((0, 0.05, 0.1), "inconclusive", "gbt"),
        ((0.001, 0.009, 0.02), "inconclusive", "gbt"),
        ((-0.05, -0.02, 0.01), "inconclusive", "gbt"),
        ((0.002, 0.005, 0.009), "baseline", "gbt"),
        (LOSES, "baseline", "gbt"),
    ],
)
def test_a_network_needs_its_interval_above_zero_and_its_gain_at_the_margin(
    interval, outcome, champion
):
    found = ruling(mlp=interval)
    assert (found.outcome, found.champion) == (outcome, champion)


def test_one_undecided_network_leaves_the_verdict_open_and_is_the_one_quoted():
    found = ruling(mlp=LOSES, ndtf=UNDECIDED)
    assert (found.outcome, found.champion, found.challenger) == ("inconclusive", "gbt", "ndtf")


def test_the_blend_pays_a_larger_margin():
    assert ruling(mlp=LOSES, blend=(0.015, 0.02, 0.025)).outcome == "baseline"
    assert ruling(mlp=LOSES, blend=WINS).champion == "blend"
    assert ruling(mlp=WINS, blend=(0.02, 0.06, 0.1)).champion == "mlp"
    assert ruling(mlp=WINS, blend=(0.04, 0.08, 0.12)).champion == "blend"


def test_a_single_network_is_quoted_before_a_blend_of_the_same_standing():
    assert ruling(mlp=(-0.3, -0.2, -0.1), blend=(-0.001, 0, 0.001)).challenger == "mlp"
    assert ruling(mlp=LOSES, blend=UNDECIDED).challenger == "blend"


def test_a_winning_random_forest_ships_but_is_no_network():
    found = ruling(mlp=LOSES, forest=WINS)
    assert (found.outcome, found.champion) == ("baseline", "forest")


def test_a_model_that_is_ruled_out_cannot_win():
    found = ruling({"mlp": ["monotone"]}, mlp=WINS, ndtf=LOSES)
    assert (found.outcome, found.champion) == ("baseline", "gbt")


def test_a_baseline_over_budget_yields_to_the_best_that_remains_without_a_win():
    found = ruling({"gbt": ["size"]}, mlp=LOSES, ndtf=UNDECIDED)
    assert (found.outcome, found.champion) == ("inconclusive", "ndtf")
    assert ruling({"gbt": ["size"], "mlp": ["size"]}, mlp=WINS).champion == "gbt"


@pytest.mark.parametrize(
    ("budgets", "monotone", "expected"),
    [
        ({}, True, []),
        ({"max_latency_us": 80, "max_size_mb": 2}, True, []),
        ({"max_latency_us": 79}, True, ["latency"]),
        ({"max_size_mb": 1.9}, False, ["size", "monotone"]),
    ],
)
def test_measured_costs_count_only_against_a_budget(budgets, monotone, expected):
    cost = SimpleNamespace(latency_us=80, size_mb=2)
    settings = SETTINGS.model_copy(update=budgets)
    assert objections_to(record("mlp", monotone), cost, settings) == expected
