"""Write the page, its summary and the plots."""

from __future__ import annotations

import shutil
from typing import TYPE_CHECKING

from tabverdict.audit.findings import Audit
from tabverdict.io import workspace
from tabverdict.io.files import atomic, write_json, write_text
from tabverdict.report.page import Report
from tabverdict.report.summary_text import summary_text
from tabverdict.table.schema import read_schema
from tabverdict.verdict.costs import Profile
from tabverdict.verdict.evaluation import Evaluation

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params) -> None:
    evaluation = Evaluation.load(workspace.EVALUATION)
    report = Report(
        read_schema(workspace.SCHEMA),
        evaluation,
        Profile.load(workspace.PROFILE),
        Audit.load(workspace.AUDIT),
    )
    with atomic(workspace.PLOTS) as folder:
        for name, records in report.plots().items():
            write_json(folder / name, records)
        shutil.rmtree(workspace.PLOTS, ignore_errors=True)
    write_text(workspace.SUMMARY, report.summary())
    write_text(workspace.PAGE, report.page())
    story = summary_text(evaluation)
    print(f"{story.headline}\n{story.summary}\nOpen {workspace.PAGE} for the evidence.")
