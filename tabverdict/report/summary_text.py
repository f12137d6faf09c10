"""The verdict in plain words, for the page and the pull request alike. It quotes no user's text."""

from dataclasses import dataclass
from typing import get_args

from tabverdict.models.registry import BASELINE, load_learner
from tabverdict.report.formatting import (
    duration,
    figure,
    megabytes,
    percent,
    signed_percent,
    stated_percent,
)
from tabverdict.verdict.evaluation import Evaluation, Gain, Objection, Ruling
from tabverdict.verdict.ruling import holds_network

NAMES = {
    "blend": "Blend",
    "constant": "Always the average",
    "linear": "Linear model",
    "incumbent": "Existing score",
}


@dataclass(frozen=True)
class SummaryText:
    tone: str
    """The banner's class in the stylesheet."""
    headline: str
    summary: str
    reasons: list[str]


def model_name(model: str) -> str:
    return NAMES.get(model) or load_learner(model).title


def standing_in_words(ruling: Ruling, model: str) -> str:
    if model in ruling.objections:
        return "ineligible"
    if model == BASELINE:
        return "baseline"
    words = {"wins": "clears the bar", "undecided": "undecided", "falls_short": "falls short"}
    return words[ruling.standings[model]] if model in ruling.standings else "reference"


def _the(model: str) -> str:
    return f"the {model_name(model).lower()}"


def _range(gain: Gain) -> str:
    return f"between {signed_percent(gain.low)} and {signed_percent(gain.high)}"


def objection_in_words(objection: Objection, evaluation: Evaluation) -> str:
    settings = evaluation.settings
    if objection == "latency":
        return f"slower than the budget of {duration(settings.max_latency_us or 0)} a row"
    if objection == "size":
        return f"larger than the budget of {megabytes(settings.max_size_mb or 0)}"
    return "unable to honour the declared monotone constraints"


def _banner(evaluation: Evaluation) -> tuple[str, str, str]:
    ruling = evaluation.ruling
    champion, challenger = _the(ruling.champion), _the(ruling.challenger)
    gain = evaluation.comparison.gains[ruling.challenger]
    direction = "better" if gain.gain >= 0 else "worse"
    result = f"scored {percent(abs(gain.gain))} {direction} than the boosted trees"
    if percent(abs(gain.gain)) == percent(0):
        result = "scored about the same as the boosted trees"
    quoted = f"{challenger.capitalize()} {result}"
    if ruling.champion in ruling.objections:
        summary = "The boosted trees stand in as champion. Raise the budgets or shrink the models."
        return "bad", "No model meets the budgets and constraints.", summary
    if ruling.outcome == "network":
        summary = f"{quoted}: more than chance explains, and enough to pay for its upkeep."
        return "good", f"A neural network earns its slot: ship {champion}.", summary
    if ruling.champion != BASELINE:
        if ruling.standings[ruling.champion] == "wins":
            summary = f"{quoted}, and no neural network made a better case."
        else:
            summary = f"The boosted trees are ruled out. {quoted}, and is the best that remains."
        return "neutral", f"Ship {champion}.", summary
    if ruling.outcome == "inconclusive":
        summary = f"{quoted}, but these rows cannot settle whether it is worth its upkeep."
        return "caution", "Too close to call: keep the boosted trees for now.", summary
    networks = {name for name in evaluation.records if holds_network(name, evaluation.records)}
    if not networks:
        return "neutral", "Ship the boosted trees.", "No network was trained."
    if networks <= set(ruling.objections):
        found = dict.fromkeys(x for name in sorted(networks) for x in ruling.objections[name])
        why = " or ".join(objection_in_words(objection, evaluation) for objection in found)
        return "neutral", "Ship the boosted trees.", f"Every neural network is ruled out as {why}."
    any_network = "eligible network" if ruling.objections else "network"
    summary = f"{quoted}. No {any_network} gains enough to pay for its upkeep."
    return "neutral", "A neural network does not earn its slot: ship the boosted trees.", summary


def _reasons(evaluation: Evaluation) -> list[str]:
    ruling, comparison = evaluation.ruling, evaluation.comparison
    gain, margin = comparison.gains[ruling.challenger], ruling.margins[ruling.challenger]
    conclusion = {
        "wins": "It does both.",
        "undecided": "It has not shown that, but a gain of that size is not excluded either.",
        "falls_short": "Even the top of its range falls short.",
    }[ruling.standings[ruling.challenger]]
    bar = (
        f"To replace the trees, it must gain at least {stated_percent(margin)}, with its whole "
        f"range above zero. {conclusion}"
    )
    if ruling.challenger in ruling.objections:
        bar = "Since it is ruled out, no gain would let it replace the trees."
    reasons = []
    for objection in get_args(Objection):
        if models := [
            _the(name) for name, found in ruling.objections.items() if objection in found
        ]:
            reasons.append(
                f"Ruled out as {objection_in_words(objection, evaluation)}: {', '.join(models)}."
            )
    reasons += [
        f"On {evaluation.rows:,} rows that the models had not learned from, the true gain of "
        f"{_the(ruling.challenger)} over the trees lies {_range(gain)}, with "
        f"{stated_percent(comparison.confidence)} confidence.",
        bar,
        f"This table can reliably detect a gain of about {percent(gain.detectable)} or more."
        + (" More data would sharpen the answer." if ruling.outcome == "inconclusive" else ""),
    ]
    if comparison.metric == "value":
        money = gain.difference
        reasons.append(
            f"In money, it makes {figure(abs(money.estimate))} "
            f"{'more' if money.estimate >= 0 else 'less'} per 1,000 rows than the trees "
            f"(the difference lies between {figure(money.low)} and {figure(money.high)})."
        )
    if spread := comparison.seed_spread:
        reasons.append(
            f"Training was repeated {evaluation.seeds} times, and the range allows for that: its "
            f"score varied by about {figure(spread[ruling.challenger], 2)} from run to run."
        )
    if over := evaluation.over_references.get("incumbent"):
        reasons.append(
            f"Against the score already in use, the gain of {_the(ruling.champion)} is "
            f"{signed_percent(over.gain)} ({_range(over)})."
            + ("" if over.low > 0 else " That does not show that replacing it would help.")
        )
    if (over := evaluation.over_references.get("linear")) and over.gain < 0:
        reasons.append(
            "A plain linear model did better still: against it, the gain of "
            f"{_the(ruling.champion)} is {signed_percent(over.gain)} ({_range(over)}). "
            + ("Consider one for this table." if over.high < 0 else "That may be chance.")
        )
    return reasons


def summary_text(evaluation: Evaluation) -> SummaryText:
    return SummaryText(*_banner(evaluation), _reasons(evaluation))
