"""Set the test rows aside and plan the folds."""

import json

import pyarrow.parquet as pq

from tabverdict.io.files import write_text
from tabverdict.io.parquet import copy_rows
from tabverdict.io.workspace import Workspace
from tabverdict.project.params import Params
from tabverdict.split.columns import column_reader
from tabverdict.split.splitting import split_table
from tabverdict.table.schema import read_schema


def run(workspace: Workspace, params: Params) -> None:
    work = workspace.work
    schema = read_schema(workspace.schema)
    rows_read = json.loads(work.row_counts.read_bytes())["read"]
    own_test_rows = pq.read_metadata(work.valid_test).num_rows if schema.files.test else None
    column = column_reader(work.valid_table)
    split = split_table(column, schema, params.split, params.seed, rows_read, own_test_rows)

    copy_rows(work.valid_table, work.development, rows=split.rows.train)
    if schema.files.test:
        copy_rows(work.valid_test, work.test)
    else:
        copy_rows(work.valid_table, work.test, rows=split.rows.validation)
    # An ignored column may be the label under another name, so the audit gets only these.
    audited = [*schema.features, *filter(None, [schema.time, schema.entity])]
    copy_rows(work.test, work.test_features, columns=list(dict.fromkeys(audited)))
    split.plan.save(work.plan)
    write_text(work.split_record, split.record.model_dump_json(indent=2))
