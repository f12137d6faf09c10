"""A quick model, for the findings that need a score as evidence."""

from collections.abc import Sequence

import numpy as np

from tabverdict.arrays import Floats, Ints, sample
from tabverdict.audit.sample import Study, Subject
from tabverdict.metrics import summarise
from tabverdict.split.rule import Fold, Rule
from tabverdict.task import make_task

MOST_ROWS = 12_000
MOST_COLUMNS = 40
HELD_SHARE = 0.25
ROTATE_BELOW_ROWS = 6_000
ROUNDS = 30
MOST_SCORED_CLASSES = 3
SETTINGS = {
    "objective": "regression",
    "learning_rate": 0.2,
    "num_leaves": 24,
    "min_data_in_leaf": 8,
    "min_data_per_group": 8,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


def probe_metric(study: Study) -> str:
    return "r2" if study.schema.task.kind == "regression" else "roc_auc"


def probe_score(study: Study, columns: Sequence[Subject], rule: Rule) -> float | None:
    """`probe_metric` on rows held out by a rule over the sample. None if it can hold out none."""
    regression = study.schema.task.kind == "regression"
    outcomes = study.target[None] if regression else study.outcomes[:MOST_SCORED_CLASSES]
    held, predictions = _predict(study, columns, rule, outcomes)
    if len(held) < 2:
        return None
    task = study.schema.task if regression else make_task("binary", (0, 1))
    scores = [
        summarise(task, predicted[:, None], outcome[held])[probe_metric(study)]
        for predicted, outcome in zip(predictions, outcomes, strict=True)
    ]
    defined = [score for score in scores if score is not None]
    return float(np.mean(defined)) if defined else None


def probe_explained(study: Study, columns: Sequence[Subject]) -> float:
    """The counterpart of `Strength.explained` for several columns together."""
    outcomes = study.outcomes[:MOST_SCORED_CLASSES]
    held, predictions = _predict(study, columns, Rule(study.plan.rule.strata[study.rows]), outcomes)
    if not len(held):
        return 0.0
    return float(1 - np.square(predictions - outcomes[:, held]).mean() / outcomes.var(1).mean())


def _predict(
    study: Study, columns: Sequence[Subject], rule: Rule, outcomes: Floats
) -> tuple[Ints, Floats]:
    rows = sample(len(rule), MOST_ROWS, study.seed)
    folds = [
        Fold(rows[fold.train], rows[fold.validation])
        for fold in _folds(rule.take(rows), study.seed)
        if len(fold.train) > 1 and len(fold.validation)
    ]
    if not folds or not columns:
        return rows[:0], outcomes[:, :0]

    # Most audits need no model, and this import would be half of their time.
    import lightgbm

    strongest = sorted(columns, key=lambda subject: -subject.strength.explained)[:MOST_COLUMNS]
    matrix = np.column_stack([s.numbers if s.is_numeric else s.cells for s in strongest])
    categorical = [i for i, subject in enumerate(strongest) if not subject.is_numeric]

    def fit(fold: Fold, outcome: Floats) -> Floats:
        train = lightgbm.Dataset(
            matrix[fold.train].astype(np.float64),
            outcome[fold.train],
            categorical_feature=categorical,
        )
        booster = lightgbm.train(SETTINGS, train, ROUNDS, keep_training_booster=True)
        return np.asarray(
            booster.predict(matrix[fold.validation].astype(np.float64), num_threads=1)
        )

    predictions = [np.concatenate([fit(fold, outcome) for fold in folds]) for outcome in outcomes]
    return np.concatenate([fold.validation for fold in folds]), np.array(predictions)


def _folds(rule: Rule, seed: int) -> tuple[Fold, ...]:
    if rule.times is None and len(rule) < ROTATE_BELOW_ROWS:
        return rule.rotation(3, seed)
    return (rule.holdout(HELD_SHARE, seed),)
