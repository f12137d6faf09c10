"""Look for leaks, and stop at a blocking one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tabverdict.audit.run import audit, blocked_message
from tabverdict.audit.sample import draw_sample
from tabverdict.errors import InputError
from tabverdict.io import workspace
from tabverdict.io.files import write_json
from tabverdict.split.plan import Plan
from tabverdict.split.record import SplitRecord
from tabverdict.table.schema import read_schema

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params) -> None:
    schema = read_schema(workspace.SCHEMA)
    split, plan = SplitRecord.load(workspace.SPLIT_RECORD), Plan.load(workspace.PLAN)
    result = audit(
        draw_sample(
            workspace.DEVELOPMENT, workspace.TEST_FEATURES, schema, split, plan, params.seed
        )
    )
    write_json(workspace.AUDIT, result.model_dump())
    if result.blocking:
        raise InputError(blocked_message(result))
    for finding in result.findings:
        if finding.severity == "warn":
            print(f"warning [{finding.code}] {finding.message}")
    write_json(workspace.CLEARED_COLUMNS, list(schema.features))
