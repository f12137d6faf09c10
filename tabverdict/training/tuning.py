"""Random search: draw tuning trials from a learner's search space."""

from typing import Any

from tabverdict.models.learner import Learner, Range, Settings


def draw_trials(learner: Learner[Settings], start: Settings, seed: int) -> dict[str, Settings]:
    """The draws never see a score.

    An adaptive sampler would steer by the very rows that later judge its choice. Blind draws
    keep the cross-fitted score free of selection bias, and can all run at once.
    """
    if not start.trials:
        return {}
    from scipy import stats
    from sklearn.model_selection import ParameterSampler

    space = learner.search_space(start)
    ranges = {name: x for name, x in space.items() if isinstance(x, Range)}
    whole = {name for name, x in ranges.items() if isinstance(x.low + x.high, int)}
    distributions: dict[str, Any] = dict(space)
    for name, x in ranges.items():
        high = x.high + 1 if name in whole else x.high
        uniform = stats.uniform(x.low, high - x.low)
        distributions[name] = stats.loguniform(x.low, high) if x.log else uniform
    trials: dict[str, Settings] = {}
    for drawn in ParameterSampler(distributions, start.trials, random_state=seed):
        drawn |= {name: (int if name in whole else float)(drawn[name]) for name in ranges}
        trials[f"trial {len(trials) + 1}"] = learner.vary(start, drawn)
    return trials
