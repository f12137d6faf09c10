"""Write the page, its summary and the plots."""

import shutil

from tabverdict.audit.findings import Audit
from tabverdict.io.files import atomic, write_json, write_text
from tabverdict.io.workspace import Workspace
from tabverdict.project.params import Params
from tabverdict.report.page import Report
from tabverdict.report.summary_text import summary_text
from tabverdict.table.schema import read_schema
from tabverdict.verdict.costs import Profile
from tabverdict.verdict.evaluation import Evaluation


def run(workspace: Workspace, params: Params) -> None:
    work = workspace.work
    evaluation = Evaluation.load(work.evaluation)
    report = Report(
        read_schema(workspace.schema),
        evaluation,
        Profile.load(work.profile),
        Audit.load(workspace.audit),
    )
    with atomic(workspace.plots) as folder:
        for name, records in report.plots().items():
            write_json(folder / name, records)
        shutil.rmtree(workspace.plots, ignore_errors=True)
    write_text(workspace.summary, report.summary())
    write_text(workspace.page, report.page())
    story = summary_text(evaluation)
    print(f"{story.headline}\n{story.summary}\nOpen {workspace.page} for the evidence.")
