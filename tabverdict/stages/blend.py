"""Weigh the roster's models into one file."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tabverdict.calibration.blend import blend_record, blend_weights, blended
from tabverdict.calibration.cross_fitting import Finisher
from tabverdict.export.writing import write_model
from tabverdict.io import workspace
from tabverdict.models.records import ModelRecord, OutOfFold
from tabverdict.split.plan import Plan
from tabverdict.table.schema import read_schema

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params) -> None:
    schema, plan = read_schema(workspace.SCHEMA), Plan.load(workspace.PLAN)
    finisher = Finisher.of(workspace.DEVELOPMENT, plan, schema, params.calibration, params.decision)
    folders = [workspace.TRAINED / name for name in params.roster]
    repeats = np.stack([OutOfFold.load(folder).predictions for folder in folders], axis=1)

    out_of_fold = finisher.cross_fit([blended(finisher, scores) for scores in repeats])
    weights = blend_weights(finisher, repeats[0], finisher.everyone)
    finish = finisher.fit(np.tensordot(weights, repeats[0], 1), finisher.everyone)

    record = blend_record([ModelRecord.load(folder) for folder in folders], weights)
    write_model(workspace.BLEND, record, record.members, schema, finisher, finish, out_of_fold)
