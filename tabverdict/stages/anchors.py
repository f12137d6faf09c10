"""Score a constant, a linear model and any incumbent on the same held-out rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tabverdict.arrays import Floats
from tabverdict.calibration.cross_fitting import Finisher, fixed
from tabverdict.features.store import fold_files
from tabverdict.io import workspace
from tabverdict.io.files import atomic
from tabverdict.io.parquet import read_table
from tabverdict.models.reference import constant_scores, incumbent_scores, linear_scores
from tabverdict.split.plan import Plan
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
            out_of_fold = replace(finisher, calibration=calibration).cross_fit([fixed(scores)])
            out_of_fold.save(folder / name)

        save("constant", np.vstack([*map(constant_scores, folds)]), "none")
        save("linear", np.vstack([*map(linear_scores, folds)]), params.calibration.method)
        if name := schema.column_with("incumbent"):
            column = read_table(workspace.DEVELOPMENT, [name])[name].to_numpy()[
                plan.validation_rows
            ]
            save("incumbent", incumbent_scores(schema.task, column, finisher.target), "auto")
