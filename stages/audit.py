"""Look for leaks, and stop at a blocking one."""

from tabverdict.audit.run import audit, blocked_message
from tabverdict.audit.sample import draw_sample
from tabverdict.errors import InputError
from tabverdict.io.files import write_json
from tabverdict.io.workspace import Workspace
from tabverdict.project.params import Params
from tabverdict.split.plan import Plan
from tabverdict.split.record import SplitRecord
from tabverdict.table.schema import read_schema


def run(workspace: Workspace, params: Params) -> None:
    work = workspace.work
    schema = read_schema(workspace.schema)
    split, plan = SplitRecord.load(work.split_record), Plan.load(work.plan)
    result = audit(
        draw_sample(work.development, work.test_features, schema, split, plan, params.seed)
    )
    write_json(workspace.audit, result.model_dump())
    if result.blocking:
        raise InputError(blocked_message(result))
    for finding in result.findings:
        if finding.severity == "warn":
            print(f"warning [{finding.code}] {finding.message}")
    write_json(work.cleared_columns, list(schema.features))
