"""From gains, margins and budgets to the outcome and the champion."""

from collections.abc import Mapping

from tabverdict.models.records import ModelRecord
from tabverdict.models.registry import BASELINE
from tabverdict.verdict.costs import Cost
from tabverdict.verdict.evaluation import Gain, Objection, Outcome, Ruling, Standing
from tabverdict.verdict.settings import VerdictSettings

ORDER = ("falls_short", "undecided", "wins")


def standing(gain: Gain, margin: float) -> Standing:
    if gain.low > 0 and gain.gain >= margin:
        return "wins"
    return "falls_short" if gain.high < margin else "undecided"


def objections_to(record: ModelRecord, cost: Cost, settings: VerdictSettings) -> list[Objection]:
    found: list[Objection] = []
    if settings.max_latency_us is not None and cost.latency_us > settings.max_latency_us:
        found.append("latency")
    if settings.max_size_mb is not None and cost.size_mb > settings.max_size_mb:
        found.append("size")
    if not record.monotone:
        found.append("monotone")
    return found


def holds_network(name: str, records: Mapping[str, ModelRecord]) -> bool:
    members = [member for member, weight in records[name].members.items() if weight > 0]
    return any(records[model].family == "network" for model in members or [name])


def decide(
    gains: Mapping[str, Gain],
    records: Mapping[str, ModelRecord],
    objections: Mapping[str, list[Objection]],
    settings: VerdictSettings,
    over_tree_blend: Gain | None = None,
) -> Ruling:
    margins = {
        name: settings.blend_min_gain if records[name].family == "blend" else settings.min_gain
        for name in gains
    }
    standings = {name: standing(gains[name], margins[name]) for name in gains}
    ruled_out = {name: found for name, found in objections.items() if found}

    def sort_key(name: str) -> tuple[bool, int, bool, float]:
        rank = ORDER.index(standings[name])
        # A blend that does not win is often nearly all trees, and says little about networks.
        informative = standings[name] == "wins" or records[name].family != "blend"
        # Net of the margin, so that a blend cannot displace a single network by a tiny gain.
        return name not in ruled_out, rank, informative, gains[name].gain - margins[name]

    ranked = sorted(gains, key=sort_key, reverse=True)
    eligible = [name for name in ranked if name not in ruled_out]
    networks = [name for name in ranked if holds_network(name, records)]
    champion = BASELINE
    if eligible and standings[eligible[0]] == "wins":
        champion = eligible[0]
    elif eligible and BASELINE in ruled_out:
        champion = max(eligible, key=lambda name: gains[name].gain - margins[name])

    outcome: Outcome = "inconclusive"
    for_networks = dict(standings)
    if over_tree_blend:
        # Otherwise what a second kind of tree adds to the blend would be credited to networks.
        beyond_trees = standing(over_tree_blend, settings.min_gain)
        for_networks["blend"] = min(standings["blend"], beyond_trees, key=ORDER.index)
    if champion in networks and for_networks[champion] == "wins":
        outcome = "network"
    elif all(for_networks[name] == "falls_short" for name in networks if name in eligible):
        outcome = "baseline"
    return Ruling(
        outcome=outcome,
        champion=champion,
        challenger=(networks or ranked)[0] if champion == BASELINE else champion,
        margins=margins,
        standings=standings,
        objections=ruled_out,
    )
