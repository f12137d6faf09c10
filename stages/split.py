"""Set the test rows aside and plan the folds."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

from tabverdict.io.files import write_text
from tabverdict.io.parquet import copy_rows, write_table
from tabverdict.io.workspace import Workspace
from tabverdict.project.outputs import fetch_output, is_locked
from tabverdict.project.params import Params
from tabverdict.release.ledger import require_released_test_rows
from tabverdict.split.columns import column_reader
from tabverdict.split.sides import Sides
from tabverdict.split.splitting import draw_of, split_table
from tabverdict.table.schema import read_schema


def run(workspace: Workspace, params: Params) -> None:
    work = workspace.work
    schema = read_schema(workspace.schema)
    rows_read = json.loads(work.row_counts.read_bytes())["read"]
    own_test_rows = pq.read_metadata(work.valid_test).num_rows if schema.files.test else None
    column = column_reader(work.valid_table)
    # DVC keeps a persistent output between runs, but `dvc repro` does not bring one back.
    lost = not work.sides.exists() and is_locked(workspace, work.sides)
    lost = lost and not fetch_output(workspace, work.sides, work.sides)
    draw = draw_of(schema, params.split)
    record = work.sides / draw.file_name
    past = Sides.load(record) if record.exists() else Sides()
    split = split_table(column, draw, past, params.seed, rows_read, own_test_rows)

    copy_rows(work.valid_table, work.development, rows=split.rows.train)
    write_table(work.development_positions, pa.table({"position": split.rows.train}))
    if schema.files.test:
        copy_rows(work.valid_test, work.test)
    else:
        copy_rows(work.valid_table, work.test, rows=split.rows.validation)
    if lost and not schema.files.test:
        require_released_test_rows(workspace, work.test, work.sides)
    split.sides.save(record)
    # An ignored column may be the label under another name, so the audit gets only these.
    audited = [*schema.features, *filter(None, [schema.time, schema.entity])]
    copy_rows(work.test, work.test_features, columns=list(dict.fromkeys(audited)))
    split.plan.save(work.plan)
    write_text(work.split_record, split.record.model_dump_json(indent=2))
