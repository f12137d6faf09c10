"""Weigh the roster's models into one file."""

from tabverdict.calibration.blend import blend
from tabverdict.calibration.cross_fitting import CrossFitter
from tabverdict.calibration.threshold import needed_columns
from tabverdict.export.writing import export_model
from tabverdict.features.store import FINAL, fold_data
from tabverdict.io.files import write_bytes
from tabverdict.io.parquet import read_table
from tabverdict.io.workspace import Workspace
from tabverdict.models.records import TrainedModel
from tabverdict.project.params import Params
from tabverdict.split.plan import Plan
from tabverdict.table.schema import read_schema


def run(workspace: Workspace, params: Params) -> None:
    work = workspace.work
    schema, plan = read_schema(workspace.schema), Plan.load(work.plan)
    labels = read_table(work.development, needed_columns(schema, params.decision))
    fitter = CrossFitter.of(labels, plan, schema, params.calibration, params.decision)

    result = blend(fitter, [TrainedModel.load(work.trained / name) for name in params.roster])
    file = export_model(result, fitter, schema, fold_data(work.features, FINAL), work.development)

    result.save(work.blend, file)
    write_bytes(workspace.model_file("blend"), file)
