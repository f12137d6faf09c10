"""Fit one model's calibrator and threshold on its held-out scores, and write its file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tabverdict import workspace
from tabverdict.finishing.finish import Finisher, fixed
from tabverdict.finishing.model_file import write_model
from tabverdict.leakage.plan import Plan
from tabverdict.models.records import HeldOut, ModelRecord
from tabverdict.table.schema import read_schema

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params, model: str) -> None:
    schema, plan = read_schema(workspace.SCHEMA), Plan.load(workspace.PLAN)
    finisher = Finisher.of(workspace.DEVELOPMENT, plan, schema, params.calibration, params.decision)
    record = ModelRecord.load(workspace.TRAINED / model)
    repeats = HeldOut.load(workspace.TRAINED / model).predictions

    held_out = finisher.cross_fit([fixed(scores) for scores in repeats])
    finish = finisher.fit(repeats[0], finisher.everyone)

    folder = workspace.CALIBRATED / model
    write_model(folder, record, {model: 1}, schema, finisher, finish, held_out)
