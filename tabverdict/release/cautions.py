"""What a release must say against its own champion."""

from collections.abc import Mapping

from tabverdict.report.formatting import percent, signed_percent
from tabverdict.report.summary_text import objection_in_words
from tabverdict.verdict.evaluation import Evaluation, Gain
from tabverdict.verdict.ruling import standing


def cautions(evaluation: Evaluation, test_gains: Mapping[str, Gain]) -> list[str]:
    ruling, champion = evaluation.ruling, evaluation.ruling.champion
    found = [
        f"The champion, {champion}, is {objection_in_words(objection, evaluation)}."
        for objection in ruling.objections.get(champion, [])
    ]
    champion_won = ruling.standings.get(champion) == "wins"
    for name, gain in test_gains.items():
        margin = ruling.margins[name]
        on_test = standing(gain, margin)
        result = f"{name}'s gain over the baseline is {signed_percent(gain.gain)}"
        if name == champion:
            if champion_won and on_test == "falls_short":
                found.append(
                    f"The test contradicts the verdict: {result}, and at most "
                    f"{signed_percent(gain.high)}, where it needed {percent(margin)}."
                )
            elif champion_won and gain.gain < 0:
                found.append(f"The test does not confirm the verdict: {result}, within chance.")
        elif on_test == "wins" and not champion_won and name not in ruling.objections:
            verb = "contradicts" if ruling.standings[name] == "falls_short" else "goes beyond"
            found.append(
                f"The test {verb} the verdict: {result}, and at least {signed_percent(gain.low)}, "
                f"yet {champion} ships."
            )
    return found
