"""Fit one model's calibrator and threshold on its out-of-fold scores, and write its file."""

from tabverdict.calibration.cross_fitting import CrossFitter, calibrate
from tabverdict.export.writing import export_model
from tabverdict.features.store import FINAL, fold_data
from tabverdict.io.files import write_bytes
from tabverdict.io.workspace import Workspace
from tabverdict.models.records import TrainedModel
from tabverdict.project.params import Params
from tabverdict.split.plan import Plan
from tabverdict.table.schema import read_schema


def run(workspace: Workspace, params: Params, model: str) -> None:
    work = workspace.work
    schema, plan = read_schema(workspace.schema), Plan.load(work.plan)
    fitter = CrossFitter.load(work.development, plan, schema, params.calibration, params.decision)

    result = calibrate(fitter, TrainedModel.load(work.trained / model))
    file = export_model(result, fitter, schema, fold_data(work.features, FINAL), work.model_inputs)

    result.save(work.calibrated / model, file)
    write_bytes(workspace.model_file(model), file)
