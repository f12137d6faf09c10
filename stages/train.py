"""Train one model of the roster on each fold, and then on all development rows."""

import time

from tabverdict.cores import usable_cores
from tabverdict.io.files import atomic, write_json
from tabverdict.io.workspace import Workspace
from tabverdict.models.records import Timing
from tabverdict.models.registry import load_learner
from tabverdict.project.params import Params
from tabverdict.split.plan import Plan
from tabverdict.training.cross_validation import CrossValidation
from tabverdict.training.engine import Engine


def run(workspace: Workspace, params: Params, model: str) -> None:
    work = workspace.work
    learner, settings, plan = load_learner(model), params.settings_of(model), Plan.load(work.plan)
    engine = Engine(params.compute, params.threads or usable_cores(), params.device)
    learner.prepare(params.device)

    started = time.perf_counter()
    validation = CrossValidation(
        model, learner, settings, plan, work.features, params.seed, engine, params.verdict.metric
    )
    trained = validation.run(params.seeds)
    timing = Timing(seconds=time.perf_counter() - started)

    with atomic(work.trained / model) as folder:
        trained.save(folder)
    write_json(work.timings / f"{model}.json", timing.model_dump())
