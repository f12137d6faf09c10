"""Weigh the roster's models into one file."""

from tabverdict.calibration.blend import blend, cross_fit_blend
from tabverdict.calibration.cross_fitting import CrossFitter
from tabverdict.export.writing import export_model
from tabverdict.features.store import FINAL, fold_data
from tabverdict.io.files import write_bytes
from tabverdict.io.workspace import Workspace
from tabverdict.models.records import TrainedModel
from tabverdict.project.params import Params
from tabverdict.split.plan import Plan
from tabverdict.table.schema import read_schema


def run(workspace: Workspace, params: Params) -> None:
    work = workspace.work
    schema, plan = read_schema(workspace.schema), Plan.load(work.plan)
    fitter = CrossFitter.load(work.development, plan, schema, params.calibration, params.decision)

    models = [TrainedModel.load(work.trained / name) for name in params.models]
    result = blend(fitter, models)
    file = export_model(result, fitter, schema, fold_data(work.features, FINAL), work.model_inputs)

    result.save(work.blend, file)
    trees = [model for model in models if model.record.family != "network"]
    if 1 < len(trees) < len(models):
        cross_fit_blend(fitter, trees).save(work.tree_blend)
    write_bytes(workspace.model_file("blend"), file)
