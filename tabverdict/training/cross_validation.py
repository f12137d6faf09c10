"""Train one model: every candidate on every fold, then the chosen one on all development rows."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.errors import InputError
from tabverdict.features.store import FINAL, FoldData, fold_data
from tabverdict.graph import serialised
from tabverdict.models.learner import Fit, Job, Learner, ModelSettings, loss_weights
from tabverdict.models.records import (
    Exported,
    LearningCurve,
    ModelRecord,
    OutOfFold,
    TrainedModel,
    Tuning,
)
from tabverdict.split.plan import Plan
from tabverdict.training.engine import Engine
from tabverdict.training.selection import Choice, Selection
from tabverdict.training.tuning import draw_trials

TRACE_CELLS = 20_000_000
FEWEST_CHECKPOINTS = 4

Attempt = tuple[int, str, int]
"""A repeat's number, a candidate and a fold."""


class CrossValidation:
    def __init__(
        self,
        name: str,
        learner: Learner[Any],
        settings: ModelSettings,
        plan: Plan,
        features: Path,
        seed: int,
        engine: Engine,
        metric: str,
    ) -> None:
        self._name, self._learner, self._settings = name, learner, settings
        self._plan, self._seed, self._engine = plan, seed, engine
        self._folds = [fold_data(features, number) for number in range(len(plan.folds))]
        self._final = fold_data(features, FINAL)
        self._task = self._final.layout.task.trained_for(metric)

        defaults = learner.candidates(settings, plan.rows)
        self._defaults = list(defaults)
        self._candidates = defaults | draw_trials(learner, defaults[self._defaults[0]], seed)
        target, weight = np.hstack([fold.labels(validation=True) for fold in self._folds])
        self._factor, self._offset = np.hstack([fold.units() for fold in self._folds])[..., None]
        weight = loss_weights(self._task, target, weight, settings)
        self._selection = Selection(plan, self._task, target, weight, self._factor[:, 0])
        self._traces: dict[Attempt, dict[int, Floats]] = {}

    def run(self, repeats: int) -> TrainedModel:
        refit_can_start = len(self._candidates) == 1 and not self._learner.patience(self._settings)
        final_job = self._job(self._defaults[0], None) if refit_can_start else None
        final_fit = self._search(final_job)

        choices, untuned = self._selection.choices(), self._selection.choices(self._defaults)
        shipped = choices[-1]
        step = self._final_step(shipped.step, self._plan.rows)
        wanted = [(repeat, choices) for repeat in range(repeats)] + [(0, untuned)]
        if final_job is None or final_fit is None:
            final_job = replace(self._job(shipped.candidate, None), checkpoints=[step])
            (final_fit,) = self._complete(wanted, [final_job])
        else:
            self._complete(wanted, [])

        *scores, untuned_scores = (self._scores(*request) for request in wanted)
        if not np.isfinite(scores).all():
            raise InputError(f"{self._name} diverged. Lower its learning_rate in params.yaml.")
        exported = self._learner.export(final_job, final_fit.states[step], step)
        tuning = Tuning(
            trials=self._settings.trials,
            default_loss=self._selection.loss(untuned_scores),
            tuned_loss=self._selection.loss(scores[0]),
        )
        record = self._record(shipped, exported, tuning if tuning.trials else None)
        graph = serialised(exported.graph, self._name)
        recombined = self._recombined_scores(choices, final_fit.scores.get(step))
        out_of_fold = OutOfFold(np.array(scores) * self._factor + self._offset)
        return TrainedModel(record, out_of_fold, recombined, graph, exported.lightgbm_text)

    def refit(self, trained: TrainedModel, final: FoldData) -> TrainedModel:
        """What `run` chose, fitted on other rows. The out-of-fold scores stay."""
        record, recombined = trained.record, trained.recombined
        assert record.curve
        candidate = str(record.recipe.get("chosen", self._defaults[0]))
        step = self._final_step(record.curve.chosen, final.training_rows)
        job = replace(self._job(candidate, None), fold=final, checkpoints=[step])
        (fit,) = self._engine.fit_all(self._learner, [job])
        exported = self._learner.export(job, fit.states[step], step)
        if step in fit.scores:
            recombined = np.array([recombined[0], np.resize(fit.scores[step], len(recombined[0]))])
        facts = {"parameters": exported.parameters, "log_link": exported.log_link}
        return replace(
            trained,
            record=record.model_copy(update=facts | {"libraries": self._libraries()}),
            recombined=recombined,
            graph=serialised(exported.graph, self._name),
            lightgbm_text=exported.lightgbm_text,
        )

    def _final_step(self, step: int, rows: int) -> int:
        growth = rows / np.mean([len(fold.train) for fold in self._plan.folds])
        return self._learner.final_step(step, float(growth))

    def _libraries(self) -> dict[str, str]:
        return {name: version(name) for name in (self._learner.library, "onnx")}

    def _job(self, candidate: str, fold: int | None, repeat: int = 0) -> Job[Any]:
        settings = self._candidates[candidate]
        cells = len(self._plan.validation_rows) * self._task.width
        return Job(
            label=f"{self._name} {candidate}, {'all rows' if fold is None else f'fold {fold + 1}'}",
            settings=settings,
            fold=self._final if fold is None else self._folds[fold],
            development_rows=self._plan.rows,
            final=fold is None,
            seed=self._seed + repeat,
            checkpoints=_thinned(self._learner.checkpoints(settings), cells),
            selectors=None if fold is None else self._selection.selectors(fold),
            metric=self._task.loss,
        )

    def _search(self, final_job: Job[Any] | None) -> Fit | None:
        """Try each candidate on each fold, and keep the scores of those that were selected."""
        folds = range(len(self._folds))
        jobs = [self._job(candidate, fold) for candidate in self._candidates for fold in folds]
        fits = self._engine.fit_all(self._learner, [final_job, *jobs] if final_job else jobs)
        final_fit = next(fits) if final_job else None
        for candidate in self._candidates:
            traces = [next(fits).scores for _ in folds]
            self._selection.add(candidate, traces, self._learner.patience(self._settings))
            self._traces |= {(0, candidate, fold): traces[fold] for fold in folds}
            choices = self._selection.choices() + self._selection.choices(self._defaults)
            chosen = {choice.candidate for choice in choices}
            self._traces = {key: trace for key, trace in self._traces.items() if key[1] in chosen}
        next(fits, None)
        return final_fit

    def _complete(self, wanted: list[tuple[int, list[Choice]]], also: list[Job[Any]]) -> list[Fit]:
        """Run whatever the choices need and the search did not reach, beside `also`.

        A fold that stopped before the chosen step runs again: to leave it where it stopped
        would let its own validation rows pick its stopping point.
        """
        lacking: dict[Attempt, set[int]] = {}
        for repeat, choices in wanted:
            for fold, choice, _ in self._selection.rows_by_choice(choices):
                attempt = (repeat, choice.candidate, fold)
                if choice.step not in self._traces.get(attempt, {}):
                    lacking.setdefault(attempt, set()).add(choice.step)
        jobs = [
            replace(self._job(name, fold, repeat), checkpoints=sorted(steps), selectors=None)
            for (repeat, name, fold), steps in lacking.items()
        ]
        fits = list(self._engine.fit_all(self._learner, also + jobs)) if also or jobs else []
        for attempt, fit in zip(lacking, fits[len(also) :], strict=True):
            self._traces.setdefault(attempt, {}).update(fit.scores)
        return fits[: len(also)]

    def _scores(self, repeat: int, choices: list[Choice]) -> Floats:
        scores = np.empty((len(self._plan.validation_rows), self._task.width))
        for fold, choice, rows in self._selection.rows_by_choice(choices):
            trace = self._traces[repeat, choice.candidate, fold]
            scores[self._selection.spans[fold]][rows] = trace[choice.step][: len(rows)][rows]
        return scores

    def _recombined_scores(self, choices: list[Choice], refit: Floats | None) -> Floats:
        if refit is None:
            return np.empty((2, 0))
        last = {fold: choice for fold, choice, _ in self._selection.rows_by_choice(choices)}
        folds = [self._traces[0, x.candidate, n][x.step][-len(refit) :] for n, x in last.items()]
        return np.array([np.ravel(folds), np.tile(refit[:, 0], len(folds))])

    def _record(self, shipped: Choice, exported: Exported, tuning: Tuning | None) -> ModelRecord:
        layout, is_network = self._final.layout, self._learner.family == "network"
        constrained = any(feature.monotone for feature in layout.features)
        steps, losses = self._selection.curve(shipped.candidate)
        chosen = {"chosen": shipped.candidate} if len(self._candidates) > 1 else {}
        return ModelRecord(
            name=self._name,
            family=self._learner.family,
            recipe={**chosen, **exported.recipe},
            parameters=exported.parameters,
            settings=len(_setting_names(self._settings.model_dump())),
            preprocessing=layout.steps + (layout.network_steps if is_network else []),
            monotone=self._learner.honours_monotone or not constrained,
            log_link=exported.log_link,
            loss=self._task.loss,
            curve=LearningCurve(
                unit=self._learner.unit, steps=steps, losses=losses, chosen=shipped.step
            ),
            tuning=tuning,
            libraries=self._libraries(),
        )


def _thinned(checkpoints: list[int], cells: int) -> list[int]:
    """Fewer checkpoints where each holds this many scores, always keeping the last."""
    most = max(TRACE_CELLS // cells, FEWEST_CHECKPOINTS)
    return checkpoints[:: -((len(checkpoints) - 1) // most + 1)][::-1]


def _setting_names(block: dict[str, Any]) -> set[str]:
    """A setting that each of the trees' shapes repeats is one thing to understand."""
    return {
        name
        for key, value in block.items()
        for name in (_setting_names(value) if isinstance(value, dict) else [key])
    }
