"""Train one model of the roster on each fold, and then on all development rows."""

from __future__ import annotations

import importlib
import time
from typing import TYPE_CHECKING

from tabverdict import workspace
from tabverdict.cores import usable_cores
from tabverdict.files import atomic, write_json
from tabverdict.leakage.plan import Plan
from tabverdict.models.engines import Engine
from tabverdict.models.records import GRAPH_FILE, LIGHTGBM_FILE, Timing
from tabverdict.models.roster import SECTIONS
from tabverdict.models.training import Training

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params, model: str) -> None:
    learner = importlib.import_module(f"tabverdict.models.{model}").LEARNER
    settings, plan = getattr(params, SECTIONS[model]), Plan.load(workspace.PLAN)
    engine = Engine(params.compute, params.threads or usable_cores(), params.device)

    started = time.perf_counter()
    training = Training(model, learner, settings, plan, workspace.FEATURES, params.seed, engine)
    trained = training.run(params.seeds)
    timing = Timing(seconds=time.perf_counter() - started)

    with atomic(workspace.TRAINED / model) as folder:
        trained.record.save(folder)
        trained.held_out.save(folder)
        (folder / GRAPH_FILE).write_bytes(trained.exported.graph.SerializeToString())
        if trained.exported.lightgbm_text:
            (folder / LIGHTGBM_FILE).write_bytes(trained.exported.lightgbm_text.encode())
    write_json(workspace.TIMINGS / f"{model}.json", timing.model_dump())
