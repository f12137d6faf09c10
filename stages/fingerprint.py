"""Check the settings, and write one hash file for each stage."""

from tabverdict.errors import InputError
from tabverdict.io.files import write_text
from tabverdict.io.workspace import Workspace
from tabverdict.project.fingerprint import STAGES, code_hash, hash_name
from tabverdict.project.params import Params
from tabverdict.table.schema import read_schema
from tabverdict.verdict.scoring import judging_metric


def run(workspace: Workspace, params: Params) -> None:
    params.check_models()
    for script in STAGES.glob("*.py"):
        for model in params.roster if script.stem == "train" else [None]:
            path = workspace.code_hashes / hash_name(script.stem, model)
            write_text(path, code_hash(script.stem, model) + "\n")
    try:
        schema = read_schema(workspace.schema)
    except InputError:
        return  # The validate stage comes next, and reports it.
    # Settings that do not fit the table would otherwise fail only after all training.
    judging_metric(params.verdict, params.decision, schema)
