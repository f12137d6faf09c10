"""The verdict in plain words, for the page and the pull request alike. It quotes no user's text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import get_args

from tabverdict.metrics import significant
from tabverdict.models.registry import BASELINE, load_learner
from tabverdict.report.formatting import (
    duration,
    figure,
    megabytes,
    percent,
    signed_percent,
    stated_percent,
)
from tabverdict.verdict.evaluation import Decile, Evaluation, Gain, Objection, Ruling
from tabverdict.verdict.ruling import holds_network

NAMES = {
    "blend": "Blend",
    "constant": "Always the average",
    "linear": "Linear model",
    "naive": "Naive forecast",
    "incumbent": "Existing score",
    "actual": "Actual",
}
RIVALS = {
    "constant": "always predicting the average",
    "incumbent": "the score already in use",
    "linear": "a plain linear model",
    "naive": "the naive forecast",
}
MOST_TIMES = 50
COVERAGE_GAP = 0.03
RATE_GAP = 0.25
"""As a share of the observed rate, or of its complement."""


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
    """A reference model that beats the champion comes before the contest itself."""
    tone, headline, summary = _contest(evaluation)
    gains, champion = evaluation.over_references, _the(evaluation.ruling.champion)
    if gains["constant"].gain <= evaluation.settings.min_gain:
        useless = f"The champion, {champion}, does no better than {RIVALS['constant']}."
        return "bad", useless, f"Check the table and the audit before anything else. {summary}"
    rivals = [name for name in ("incumbent", "naive", "linear") if name in gains]
    for name in rivals:
        if gains[name].high < 0:
            loses = f"The champion, {champion}, loses to {RIVALS[name]}."
            return tone if tone == "bad" else "caution", loses, f"{headline} {summary}"
    for name in rivals:
        if gains[name].gain <= -evaluation.settings.min_gain:
            return tone, f"{headline} {RIVALS[name].capitalize()} may be better still.", summary
    return tone, headline, summary


def _contest(evaluation: Evaluation) -> tuple[str, str, str]:
    ruling = evaluation.ruling
    champion, challenger = _the(ruling.champion), _the(ruling.challenger)
    gain, margin = evaluation.comparison.gains[ruling.challenger], ruling.margins[ruling.challenger]
    direction = "better" if gain.gain >= 0 else "worse"
    result = f"scored {percent(abs(gain.gain))} {direction} than the boosted trees"
    if percent(abs(gain.gain)) == percent(0):
        result = "scored about the same as the boosted trees"
    quoted = f"{challenger.capitalize()} {result}"
    if evaluation.comparison.by_period:
        quoted += " in an average period"

    if ruling.champion in ruling.objections:
        summary = "The boosted trees stand in as champion. Raise the budgets or shrink the models."
        return "bad", "No model meets the budgets and constraints.", summary
    if ruling.outcome == "network":
        summary = f"{quoted}: more than chance explains, and enough to pay for its upkeep."
        if evaluation.records[ruling.champion].members:
            return (
                "good",
                "A neural network earns its slot beside the trees: ship the blend.",
                summary,
            )
        return "good", f"A neural network earns its slot: ship {champion}.", summary
    if ruling.champion != BASELINE:
        if ruling.standings[ruling.champion] != "wins":
            summary = f"{quoted}, and is the best that remains."
            return "neutral", f"The boosted trees are ruled out: ship {champion}.", summary
        summary = f"{quoted}, and no neural network was shown to add to that."
        return "neutral", f"Ship {champion}.", summary
    if ruling.outcome == "inconclusive":
        headline = "Too close to call: keep the boosted trees for now."
        if gain.gain >= margin:
            headline = (
                f"{challenger.capitalize()} leads, but not beyond doubt: keep the trees for now."
            )
        elif gain.gain <= -margin:
            headline = "The boosted trees lead, though not beyond doubt: keep them."
        summary = f"{quoted}, but these rows cannot settle whether it is worth its upkeep."
        return "caution", headline, summary
    networks = {name for name in evaluation.records if holds_network(name, evaluation.records)}
    if not networks:
        return "neutral", "Ship the boosted trees.", "No network was trained."
    if networks <= set(ruling.objections):
        found = dict.fromkeys(x for name in sorted(networks) for x in ruling.objections[name])
        why = " or ".join(objection_in_words(objection, evaluation) for objection in found)
        return "neutral", "Ship the boosted trees.", f"Every neural network is ruled out as {why}."
    any_network = "eligible network" if ruling.objections else "network"
    loss = ", which is a clear loss" if gain.high < 0 else ""
    summary = f"{quoted}{loss}. No {any_network} gains enough to pay for its upkeep."
    return "neutral", "A neural network does not earn its slot: ship the boosted trees.", summary


def _what_would_settle_it(evaluation: Evaluation) -> str:
    """The bounds close in on the estimate with the square root of the rows, or of the seeds."""
    ruling, comparison = evaluation.ruling, evaluation.comparison
    gain, margin = comparison.gains[ruling.challenger], ruling.margins[ruling.challenger]
    reach, room = gain.high - gain.gain, margin - gain.gain
    if gain.gain >= margin:
        reach, room = gain.gain - gain.low, gain.gain
    if reach > room * MOST_TIMES**0.5:
        return f"Even {MOST_TIMES} times the rows would be unlikely to settle it: let cost decide."
    times = max((reach / room) ** 2, 1.1)
    if spread := comparison.seed_spread:
        error = (gain.difference.high - gain.difference.estimate) / NormalDist().inv_cdf(
            comparison.confidence
        )
        from_seeds = (spread[ruling.challenger] ** 2 + spread[BASELINE] ** 2) / evaluation.seeds
        share = min(from_seeds / error**2, 1)
        if (left := 1 / times - (1 - share)) > 0:
            seeds = math.ceil(evaluation.seeds * share / left)
            return f"If the estimate holds, about {seeds} seeds would settle it."
    rows = significant(times * evaluation.rows, 2)
    later = " over a longer period" if "time" in comparison.method else ""
    return (
        f"If the estimate holds, about {rows:,.0f} compared rows{later} would settle it: "
        f"{times:.1f} times these."
    )


def _miscalibration(evaluation: Evaluation) -> Iterator[str]:
    """Only a gap that is large, and beyond chance."""
    champion = evaluation.ruling.champion
    if aim := evaluation.records[champion].coverage:
        held = evaluation.figures[champion]["coverage"] or 0
        if abs(held - aim) > max(COVERAGE_GAP, 3 * (aim * (1 - aim) / evaluation.rows) ** 0.5):
            yield (
                f"The champion's intervals are badly calibrated: they held {percent(held)} of the "
                f"true values, and aim at {stated_percent(aim)}."
            )
        return

    def is_off(decile: Decile) -> bool:
        chance = 3 * (decile.predicted * (1 - decile.predicted) * 10 / evaluation.rows) ** 0.5
        large = RATE_GAP * max(min(decile.observed, 1 - decile.observed), 0.05)
        return abs(decile.predicted - decile.observed) > max(chance, large, 30 / evaluation.rows)

    if off := list(filter(is_off, evaluation.deciles)):
        worst = max(off, key=lambda decile: abs(decile.predicted - decile.observed))
        yield (
            "The champion's probabilities are badly calibrated: in one tenth of the rows it "
            f"predicted {percent(worst.predicted)}, and {percent(worst.observed)} was observed."
        )


def _against_references(evaluation: Evaluation) -> Iterator[str]:
    for reference, over in evaluation.over_references.items():
        gain = f"the champion's gain is {signed_percent(over.gain)} ({_range(over)})"
        if reference == "incumbent":
            text = f"On the {evaluation.incumbent_rows:,} rows with a score already in use, {gain}."
            if over.gain < 0:
                text += (
                    " If that score's model was trained on these rows, it is flattered here: "
                    "compare the two on rows that neither has seen."
                )
            elif over.low <= 0:
                text += " That does not show that replacing it would help."
            yield text
        elif reference == "naive":
            doubt = " That is a clear loss." if over.high < 0 else " That may be chance."
            yield (
                f"Against the naive forecast, which repeats a series' past, {gain}."
                + (doubt if over.low <= 0 else "")
            )
        elif over.gain < 0 or (reference == "constant" and over.low <= 0):
            doubt = "That is a clear loss." if over.high < 0 else "That may be chance."
            yield f"Against {RIVALS[reference]}, {gain}. {doubt}"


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
    elif BASELINE in ruling.objections:
        bar = "Since the boosted trees are ruled out, it need not beat them."
    is_open = (
        ruling.outcome == "inconclusive" and ruling.standings[ruling.challenger] == "undecided"
    )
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
        f"{_the(ruling.challenger)} over the trees lies {_range(gain)}. Each end holds with "
        f"{stated_percent(comparison.confidence)} confidence.",
        bar,
    ]
    if is_open:
        reasons.append(
            f"These rows can reliably detect a gain of about {percent(gain.detectable)} or more. "
            + _what_would_settle_it(evaluation)
        )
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
    if over := evaluation.over_tree_blend:
        reasons.append(
            "The blend speaks for networks only if it beats a blend of the trees alone. Over that, "
            f"its gain is {signed_percent(over.gain)} ({_range(over)})."
        )
    return [*reasons, *_against_references(evaluation), *_miscalibration(evaluation)]


def summary_text(evaluation: Evaluation) -> SummaryText:
    return SummaryText(*_banner(evaluation), _reasons(evaluation))
