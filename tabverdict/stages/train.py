"""Train one model of the roster on each fold, and then on all development rows."""

from __future__ import annotations

import importlib
import time
from typing import TYPE_CHECKING

from tabverdict.cores import usable_cores
from tabverdict.io import workspace
from tabverdict.io.files import atomic, write_json
from tabverdict.models.records import GRAPH_FILE, LIGHTGBM_FILE, Timing
from tabverdict.models.registry import SECTIONS
from tabverdict.split.plan import Plan
from tabverdict.training.cross_validation import Training
from tabverdict.training.engine import Engine

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params, model: str) -> None:
    learner = importlib.import_module(
        f"tabverdict.models.{'trees' if model in ('gbt', 'forest') else 'networks'}.{model}"
    ).LEARNER
    settings, plan = getattr(params, SECTIONS[model]), Plan.load(workspace.PLAN)
    engine = Engine(params.compute, params.threads or usable_cores(), params.device)

    started = time.perf_counter()
    training = Training(model, learner, settings, plan, workspace.FEATURES, params.seed, engine)
    trained = training.run(params.seeds)
    timing = Timing(seconds=time.perf_counter() - started)

    with atomic(workspace.TRAINED / model) as folder:
        trained.record.save(folder)
        trained.out_of_fold.save(folder)
        (folder / GRAPH_FILE).write_bytes(trained.exported.graph.SerializeToString())
        if trained.exported.lightgbm_text:
            (folder / LIGHTGBM_FILE).write_bytes(trained.exported.lightgbm_text.encode())
    write_json(workspace.TIMINGS / f"{model}.json", timing.model_dump())
