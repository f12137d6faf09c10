"""Open the test rows. `tabverdict release` runs this, and dvc.yaml does not list it."""

from functools import partial

from tabverdict.io.workspace import Workspace
from tabverdict.project.params import Params
from tabverdict.release.command import Run, release
from tabverdict.release.freshness import up_to_date_pipeline
from tabverdict.release.refit import write_refit
from tabverdict.release.storage import track_releases
from tabverdict.split.record import SplitRecord
from tabverdict.table.schema import read_schema
from tabverdict.verdict.evaluation import Evaluation


def run(workspace: Workspace, params: Params, reopen: str | None, refit: bool) -> None:
    work = workspace.work
    with up_to_date_pipeline(workspace) as code:
        evaluation, split = Evaluation.load(work.evaluation), SplitRecord.load(work.split_record)
        schema = read_schema(workspace.schema)
        validated = [work.valid_table, work.valid_test] if schema.files.test else [work.valid_table]
        gap = params.split.gap_length
        champion = evaluation.records[evaluation.ruling.champion]
        write = partial(write_refit, work, params, schema, champion, validated)
        finished = Run(
            evaluation, schema, split, work.development, work.test, validated, gap, code, write
        )
        release(workspace, finished, reopen, refit, params.threads)
    track_releases(workspace)
    print(f"Commit {workspace.releases}, and copy its model to your remote with `dvc push`.")
