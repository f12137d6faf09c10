"""Fit one model's calibrator and threshold on its held-out scores, and write its file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tabverdict.calibration.cross_fitting import Finisher, fixed
from tabverdict.export.writing import write_model
from tabverdict.io import workspace
from tabverdict.models.records import ModelRecord, OutOfFold
from tabverdict.split.plan import Plan
from tabverdict.table.schema import read_schema

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params, model: str) -> None:
    schema, plan = read_schema(workspace.SCHEMA), Plan.load(workspace.PLAN)
    finisher = Finisher.of(workspace.DEVELOPMENT, plan, schema, params.calibration, params.decision)
    record = ModelRecord.load(workspace.TRAINED / model)
    repeats = OutOfFold.load(workspace.TRAINED / model).predictions

    out_of_fold = finisher.cross_fit([fixed(scores) for scores in repeats])
    finish = finisher.fit(repeats[0], finisher.everyone)

    folder = workspace.CALIBRATED / model
    write_model(folder, record, {model: 1}, schema, finisher, finish, out_of_fold)
