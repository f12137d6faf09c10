"""Fit one peer at its defaults, and save its predictions for a table's holdout.

    PEER_ENV/bin/python -m benchmarks.peers PEER FOLDER THREADS OUT.npz

Only AutoGluon reads text and dates. The others get no text, and two calendar parts for a date.
"""

import json
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Problem:
    kind: str
    text: list[str]
    threads: int
    rows: pd.DataFrame
    """The training rows, and then the holdout's."""
    y: np.ndarray

    @property
    def regression(self) -> bool:
        return self.kind == "regression"

    def cut(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        return rows[: len(self.y)], rows[len(self.y) :]

    def simple(self, strings: object = object) -> pd.DataFrame:
        columns = []
        for _, cells in self.rows.drop(columns=self.text).items():
            if cells.dtype.kind == "M":
                columns += [cells.dt.weekday, cells.dt.dayofyear]
            elif cells.dtype.kind in "if":
                columns.append(cells)
            else:
                columns.append(cells.astype("string").fillna("(blank)").astype(str).astype(strings))
        return pd.DataFrame({f"c{number}": cells for number, cells in enumerate(columns)})

    def answer(self, model, new: pd.DataFrame) -> np.ndarray:
        return np.asarray(model.predict(new) if self.regression else model.predict_proba(new))


def autogluon(problem: Problem) -> np.ndarray:
    from autogluon.tabular import TabularPredictor

    x, new = problem.cut(problem.rows)
    with tempfile.TemporaryDirectory() as scratch:
        loss = "rmse" if problem.regression else "log_loss"
        model = TabularPredictor("__label", problem.kind, loss, scratch, verbosity=0)
        budget = {"presets": "medium_quality", "time_limit": 240, "num_cpus": problem.threads}
        return problem.answer(model.fit(x.assign(__label=problem.y), **budget), new)


def lightgbm(problem: Problem) -> np.ndarray:
    from lightgbm import LGBMClassifier, LGBMRegressor

    x, new = problem.cut(problem.simple("category"))
    learner = LGBMRegressor if problem.regression else LGBMClassifier
    return problem.answer(learner(n_jobs=problem.threads, verbose=-1).fit(x, problem.y), new)


def catboost(problem: Problem) -> np.ndarray:
    from catboost import CatBoostClassifier, CatBoostRegressor

    x, new = problem.cut(problem.simple())
    learner = CatBoostRegressor if problem.regression else CatBoostClassifier
    model = learner(thread_count=problem.threads, silent=True, allow_writing_files=False)
    return problem.answer(model.fit(x, problem.y, list(x.columns[x.dtypes == "object"])), new)


def realmlp(problem: Problem) -> np.ndarray:
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    rows = problem.simple("category")
    x, new = problem.cut(rows.fillna(problem.cut(rows)[0].median(numeric_only=True)))
    common = {"n_threads": problem.threads, "device": "cpu", "random_state": 0}
    if problem.regression:
        model = RealMLP_TD_Regressor(**common)
    else:  # Label smoothing would handicap it on log loss.
        model = RealMLP_TD_Classifier(use_ls=False, val_metric_name="cross_entropy", **common)
    return problem.answer(model.fit(x, problem.y), new)


def deeptab(problem: Problem) -> np.ndarray:
    import torch
    from deeptab import configs, models

    torch.set_num_threads(problem.threads)
    x, new = problem.cut(problem.simple())
    model = (models.NDTFRegressor if problem.regression else models.NDTFClassifier)(
        model_config=configs.NDTFConfig(max_depth=12),
        trainer_config=configs.TrainerConfig(batch_size=256, lr=1e-3, max_epochs=100),
        preprocessing_config=configs.PreprocessingConfig(numerical_preprocessing="standardization"),
        random_state=101,
    )
    centre, spread = (problem.y.mean(), problem.y.std()) if problem.regression else (0, 1)
    y = (problem.y - centre) / spread if problem.regression else problem.y
    with tempfile.TemporaryDirectory() as scratch:
        quiet = {"logger": False, "enable_progress_bar": False}
        model.fit(x, y, checkpoint_path=scratch, **quiet)
    return problem.answer(model, new) * spread + centre


PEERS = {peer.__name__: peer for peer in (lightgbm, catboost, autogluon, realmlp, deeptab)}


def main(peer: str, folder: str, threads: str, out: str) -> None:
    task = json.loads(Path(folder, "task.json").read_bytes())
    train, holdout = (pd.read_parquet(f"{folder}/{part}.parquet") for part in ("train", "holdout"))
    y = train[task["target"]]
    y = y.to_numpy(float) if task["task"] == "regression" else pd.factorize(y, sort=True)[0]
    rows = pd.concat([train, holdout], ignore_index=True).drop(columns=task["target"])
    started = time.perf_counter()
    predictions = PEERS[peer](Problem(task["task"], task["text"], int(threads), rows, y))
    np.savez(out, predictions=predictions, seconds=time.perf_counter() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
