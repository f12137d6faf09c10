"""The words fit the figures."""

import pytest

from tabverdict.report.summary_text import summary_text
from tabverdict.verdict.evaluation import Evaluation, Gain, Interval
from tabverdict.verdict.ruling import decide
from tests.projects import workspace

CLEAR_WIN = (0.2, 0.3, 0.4)


def gain(low, estimate, high):
    difference = Interval(low=low, estimate=estimate, high=high)
    return Gain(low=low, gain=estimate, high=high, difference=difference, detectable=high - low)


@pytest.fixture
def words(binary_project):
    base = Evaluation.load(binary_project / workspace.work.evaluation)

    def for_bounds(mlp, linear=CLEAR_WIN, objections=None, spread=None):
        gains = {"mlp": gain(*mlp)}
        records = {name: base.records[name] for name in ("gbt", "mlp")}
        changes = {
            "rows": 1000,
            "seeds": 2 if spread else 1,
            "records": records,
            "comparison": base.comparison.model_copy(
                update={"gains": gains, "seed_spread": spread}
            ),
            "ruling": decide(gains, records, objections or {}, base.settings),
            "over_references": {"constant": gain(*CLEAR_WIN), "linear": gain(*linear)},
        }
        return summary_text(base.model_copy(update=changes))

    return for_bounds


@pytest.mark.parametrize(
    ("bounds", "said"),
    [
        ((-0.7, -0.31, 0.05), "The boosted trees lead"),
        ((-0.05, 0.002, 0.05), "Too close to call"),
        ((-0.05, 0.2, 0.4), "The neural network leads"),
        ((-0.7, -0.31, -0.02), "which is a clear loss"),
    ],
)
def test_the_banner_follows_the_estimate(words, bounds, said):
    text = words(bounds)
    assert said in text.headline + text.summary


@pytest.mark.parametrize(
    ("bounds", "spread", "said"),
    [
        ((-0.1, -0.01, 0.05), None, "about 9,000 compared rows would settle it"),
        ((-0.04, 0.04, 0.1), None, "about 4,000 compared rows would settle it"),
        ((-0.1, 0.009, 0.1), None, "Even 50 times the rows"),
        ((-0.1, -0.01, 0.05), {"gbt": 0, "mlp": 0.06}, "about 18 seeds would settle it"),
    ],
)
def test_an_open_verdict_says_what_would_settle_it(words, bounds, spread, said):
    assert said in " ".join(words(bounds, spread=spread).reasons)


def test_a_linear_model_heads_the_page_only_beyond_chance(words):
    assert words(CLEAR_WIN, linear=(-0.3, -0.2, -0.1)).headline.endswith("a plain linear model.")
    by_chance = words(CLEAR_WIN, linear=(-0.2, -0.02, 0.2)).headline
    assert by_chance.startswith("A neural network earns") and "may be better" in by_chance


def test_a_model_that_ships_by_default_is_not_told_that_it_has_yet_to_win(words):
    text = words((-0.05, 0, 0.05), objections={"gbt": ["size"]})
    assert text.headline == "The boosted trees are ruled out: ship the neural network."
    assert "has not shown" not in " ".join(text.reasons)
