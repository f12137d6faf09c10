"""Score a constant, a linear model and any incumbent on the same held-out rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tabverdict import workspace
from tabverdict.arrays import Floats
from tabverdict.features.store import fold_files
from tabverdict.files import atomic
from tabverdict.finishing.anchors import constant_scores, incumbent_scores, linear_scores
from tabverdict.finishing.finish import Finisher, fixed
from tabverdict.leakage.plan import Plan
from tabverdict.parquet import read_table
from tabverdict.table.schema import read_schema

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params) -> None:
    schema, plan = read_schema(workspace.SCHEMA), Plan.load(workspace.PLAN)
    finisher = Finisher.of(workspace.DEVELOPMENT, plan, schema, params.calibration, params.decision)
    folds = [fold_files(workspace.FEATURES, number) for number in range(len(plan.folds))]

    with atomic(workspace.ANCHORS) as folder:

        def save(name: str, scores: Floats, method: str) -> None:
            calibration = params.calibration.model_copy(update={"method": method})
            held_out = replace(finisher, calibration=calibration).cross_fit([fixed(scores)])
            held_out.save(folder / name)

        save("constant", np.vstack([*map(constant_scores, folds)]), "none")
        save("linear", np.vstack([*map(linear_scores, folds)]), params.calibration.method)
        if name := schema.column_with("incumbent"):
            column = read_table(workspace.DEVELOPMENT, [name])[name].to_numpy()[plan.held]
            save("incumbent", incumbent_scores(schema.task, column, finisher.target), "auto")
