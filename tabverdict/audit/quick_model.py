"""A small LightGBM model, for the findings that need a score as evidence."""

from collections.abc import Sequence

import lightgbm
import numpy as np

from tabverdict import arrays
from tabverdict.arrays import Floats, Ints
from tabverdict.audit.sample import AuditSample, SampledColumn
from tabverdict.metrics import summarise
from tabverdict.split.rule import Fold, Rule
from tabverdict.task import Binary

MOST_ROWS = 12_000
MOST_COLUMNS = 40
VALIDATION_SHARE = 0.25
K_FOLD_BELOW_ROWS = 6_000
ROUNDS = 30
MOST_CLASSES = 3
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


def quick_score(sample: AuditSample, columns: Sequence[SampledColumn], rule: Rule) -> float | None:
    """R2 or mean ROC-AUC on the validation rows of `rule`. None if they leave it undefined."""
    responses = sample.target[None] if sample.is_regression else sample.responses[:MOST_CLASSES]
    rows, predictions = _predict(sample, columns, rule, responses)
    if len(rows) < 2:
        return None
    task, metric = (sample.schema.task, "r2") if sample.is_regression else (Binary(), "roc_auc")
    pairs = zip(predictions[..., None], responses[:, rows], strict=True)
    scores = [x for pair in pairs if (x := summarise(task, *pair)[metric]) is not None]
    return float(np.mean(scores)) if scores else None


def quick_explained(sample: AuditSample, columns: Sequence[SampledColumn]) -> float:
    """The counterpart of `Strength.explained` for several columns together."""
    responses = sample.responses[:MOST_CLASSES]
    rule = Rule(sample.plan.rule.strata[sample.rows])
    rows, predictions = _predict(sample, columns, rule, responses)
    if not len(rows):
        return 0.0
    return float(1 - np.square(predictions - responses[:, rows]).mean() / responses.var(1).mean())


def _predict(
    sample: AuditSample, columns: Sequence[SampledColumn], rule: Rule, responses: Floats
) -> tuple[Ints, Floats]:
    rows = arrays.sample(len(rule), MOST_ROWS, sample.seed)
    folds = [
        Fold(rows[fold.train], rows[fold.validation])
        for fold in _folds(rule.take(rows), sample.seed)
        if len(fold.train) > 1 and len(fold.validation)
    ]
    if not folds or not columns:
        return rows[:0], responses[:, :0]

    strongest = sorted(columns, key=lambda column: -column.strength.explained)[:MOST_COLUMNS]
    matrix = np.column_stack([s.numbers if s.is_numeric else s.bins for s in strongest])
    matrix = matrix.astype(np.float64)
    coded = [i for i, column in enumerate(strongest) if not column.is_numeric]

    def fit(fold: Fold, y: Floats) -> Floats:
        train = lightgbm.Dataset(matrix[fold.train], y[fold.train], categorical_feature=coded)
        booster = lightgbm.train(SETTINGS, train, ROUNDS, keep_training_booster=True)
        return np.asarray(booster.predict(matrix[fold.validation], num_threads=1))

    predictions = [np.concatenate([fit(fold, y) for fold in folds]) for y in responses]
    return np.concatenate([fold.validation for fold in folds]), np.array(predictions)


def _folds(rule: Rule, seed: int) -> tuple[Fold, ...]:
    if rule.times is None and len(rule) < K_FOLD_BELOW_ROWS:
        return rule.k_fold(3, seed)
    return (rule.holdout(VALIDATION_SHARE, seed),)
