"""Set the test rows aside and plan the folds."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from tabverdict.io import workspace
from tabverdict.io.files import write_text
from tabverdict.io.row_files import copy_rows
from tabverdict.split.columns import column_reader
from tabverdict.split.splitting import split_table
from tabverdict.table.schema import read_schema

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params) -> None:
    schema = read_schema(workspace.SCHEMA)
    rows_read = json.loads(workspace.ROW_COUNTS.read_bytes())["read"]
    own_test_rows = pq.read_metadata(workspace.VALID_TEST).num_rows if schema.files.test else None
    column = column_reader(workspace.VALID_TABLE)
    split = split_table(column, schema, params.split, params.seed, rows_read, own_test_rows)

    copy_rows(workspace.VALID_TABLE, workspace.DEVELOPMENT, rows=split.rows.train)
    if schema.files.test:
        copy_rows(workspace.VALID_TEST, workspace.TEST)
    else:
        copy_rows(workspace.VALID_TABLE, workspace.TEST, rows=split.rows.validation)
    # An ignored column may be the label under another name, so the audit gets only these.
    audited = [*schema.features, *filter(None, [schema.time, schema.entity])]
    copy_rows(workspace.TEST, workspace.TEST_FEATURES, columns=list(dict.fromkeys(audited)))
    split.plan.save(workspace.PLAN)
    write_text(workspace.SPLIT_RECORD, split.record.model_dump_json(indent=2))
