"""Draw tuning trials from a learner's space."""

from tabverdict.models.learner import Learner, Settings


def draw_trials(learner: Learner[Settings], start: Settings, seed: int) -> dict[str, Settings]:
    """The draws never see a score.

    An adaptive sampler would steer by the very rows that later judge its choice. Blind draws
    keep the cross-fitted score free of selection bias, and can all run at once.
    """
    if not start.trials:
        return {}
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    return {f"trial {n + 1}": learner.vary(start, study.ask()) for n in range(start.trials)}
