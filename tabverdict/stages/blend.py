"""Weigh the roster's models into one file."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tabverdict import workspace
from tabverdict.finishing.blend import blend_record, blend_weights, blended
from tabverdict.finishing.finish import Finisher
from tabverdict.finishing.model_file import write_model
from tabverdict.leakage.plan import Plan
from tabverdict.models.records import HeldOut, ModelRecord
from tabverdict.table.schema import read_schema

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params) -> None:
    schema, plan = read_schema(workspace.SCHEMA), Plan.load(workspace.PLAN)
    finisher = Finisher.of(workspace.DEVELOPMENT, plan, schema, params.calibration, params.decision)
    folders = [workspace.TRAINED / name for name in params.roster]
    repeats = np.stack([HeldOut.load(folder).predictions for folder in folders], axis=1)

    held_out = finisher.cross_fit([blended(finisher, scores) for scores in repeats])
    weights = blend_weights(finisher, repeats[0], finisher.everyone)
    finish = finisher.fit(np.tensordot(weights, repeats[0], 1), finisher.everyone)

    record = blend_record([ModelRecord.load(folder) for folder in folders], weights)
    write_model(workspace.BLEND, record, record.members, schema, finisher, finish, held_out)
