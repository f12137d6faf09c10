"""`tabverdict release`: freeze the champion, write that down, and only then open the test set."""

import shutil
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from tabverdict import __version__
from tabverdict.errors import InputError
from tabverdict.io.files import atomic, write_json, write_text
from tabverdict.io.workspace import RELEASED_MODEL, Workspace
from tabverdict.release.ledger import (
    CHAMPION,
    PAGE_FILE,
    RESULT_FILE,
    Frozen,
    Ledger,
    Opening,
    Refit,
    sha256,
)
from tabverdict.release.scoring import Result, read_test_rows, score_test_rows
from tabverdict.release.storage import require_released_models, restore_releases
from tabverdict.report.formatting import figure, metric_name, signed_percent
from tabverdict.report.rendering import render
from tabverdict.report.summary_text import model_name
from tabverdict.server.routing import read_routing
from tabverdict.split.record import SplitRecord
from tabverdict.table.schema import Schema
from tabverdict.verdict.evaluation import Evaluation

PAGE = Path(__file__).parent / "templates" / PAGE_FILE


@dataclass(frozen=True)
class Run:
    """What an up-to-date pipeline left."""

    evaluation: Evaluation
    schema: Schema
    split: SplitRecord
    development: Path
    test: Path
    validated: list[Path]
    """Every row: the table, and any test table of the user's own."""
    gap: float
    code: str
    write_refit: Callable[[Path], int]
    """Writes the champion's recipe fitted on all rows, and returns how many those are."""


def release(workspace: Workspace, run: Run, reopen: str | None, refit: bool, threads: int) -> None:
    if reopen is not None and not reopen.strip():
        raise InputError("--reopen needs a reason, which goes in the ledger and on the page.")
    frozen, ledger = _freeze(workspace, run), Ledger.read(workspace)
    restore_releases(workspace, ledger)
    for earlier in ledger.openings:
        require_released_models(workspace, earlier)
    # Only the latest release stands, since that is the one that `tabverdict serve` takes.
    if ledger.openings and ledger.openings[-1].frozen == frozen:
        opening = ledger.openings[-1]
    else:
        opening = _new_opening(workspace, run, ledger, frozen, reopen)
    folder = workspace.releases / str(opening.release)
    stored = Result.load(folder / RESULT_FILE) if (folder / RESULT_FILE).exists() else None
    if refit and not opening.refit and folder.exists():
        # A release's model is never replaced, so the refit gets a number of its own.
        number = ledger.next_release(workspace)
        opening = opening.model_copy(update={"release": number, "counts": False, "reason": None})
        folder = workspace.releases / str(number)
    if (folder / RESULT_FILE).exists():
        print("These models were released before. This is the stored result.")
    else:
        if stored is None:
            # Read first, so that rows that cannot be scored do not use up an opening.
            test_set = read_test_rows(
                run.test, run.validated, run.schema, run.split, run.gap, run.evaluation
            )
            # A recorded opening without a result was cut short, and does not count again.
            if opening.counts and opening not in ledger.openings:
                ledger = ledger.record(workspace, opening)
            files = {name: workspace.model_file(name) for name in run.evaluation.records}
            stored = score_test_rows(
                test_set, files, run.evaluation, opening, ledger.count, threads
            )
        with nullcontext(folder) if folder.exists() else atomic(folder) as scratch:
            ledger = _write_release(workspace, run, scratch, stored, opening, ledger, refit)
    print(_summary(Result.load(folder / RESULT_FILE), folder))
    print(f"Openings of the test set: {ledger.count}. Page: {folder / PAGE.name}")
    if (routing := read_routing(workspace.releases)) and routing.current.stable != opening.release:
        print(
            f"Servers are pinned to release {routing.current.stable}, until "
            f"`tabverdict route {workspace.releases} --stable {opening.release}`."
        )


def _freeze(workspace: Workspace, run: Run) -> Frozen:
    evaluation = run.evaluation
    champion = evaluation.ruling.champion
    return Frozen(
        champion=champion,
        threshold=evaluation.records[champion].threshold,
        test_rows=sha256(run.test),
        models={x: sha256(workspace.model_file(x)) for x in [CHAMPION, *evaluation.records]},
    )


def _new_opening(
    workspace: Workspace, run: Run, ledger: Ledger, frozen: Frozen, reason: str | None
) -> Opening:
    if ledger.openings and reason is None:
        last = ledger.openings[-1]
        if same := [x.release for x in ledger.openings if x.frozen == frozen]:
            raise InputError(
                f"These models were release {same[-1]}, and release {last.release} has replaced "
                'it. To ship them again, as a new release, give --reopen "your reason".'
            )
        changed = "other models" if last.frozen.test_rows == frozen.test_rows else "other test rows"
        raise InputError(
            f"The test set was opened at {last.opened_at}, for release {last.release}, and these "
            f"are {changed}. Rows that have been looked at before give optimistic scores. To open "
            'it again, give --reopen "your reason"; the release page will show it.'
        )
    return Opening(
        release=ledger.next_release(workspace),
        opened_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        reason=reason,
        frozen=frozen,
        development_rows=sha256(run.development),
        code=run.code,
        version=__version__,
    )


def _write_release(
    workspace: Workspace,
    run: Run,
    folder: Path,
    result: Result,
    opening: Opening,
    ledger: Ledger,
    refit: bool,
) -> Ledger:
    folder.mkdir(exist_ok=True)
    shipped = folder / RELEASED_MODEL
    if (refit or opening.refit) and not shipped.exists():
        rows = run.write_refit(shipped)
        opening = opening.model_copy(update={"refit": Refit(rows=rows, sha256=sha256(shipped))})
    shutil.copyfile(workspace.model_file(CHAMPION), folder / opening.tested_file)
    if _freeze(workspace, run) != opening.frozen:
        raise InputError("A model file changed during the release. Run `dvc repro` again.")
    # Before the folder appears, so that a server never sees a file that the ledger lacks.
    if opening not in ledger.openings:
        ledger = ledger.record(workspace, opening)
    result = result.model_copy(update={"opening": opening, "tested_file": opening.tested_file})
    aim = run.evaluation.records[opening.frozen.champion].coverage
    page = render(PAGE, result=result, ledger=ledger, model_name=model_name, aim=aim)
    write_text(folder / PAGE.name, page)
    write_json(folder / RESULT_FILE, result.model_dump())
    return ledger


def _summary(result: Result, folder: Path) -> str:
    opening, metric = result.opening, result.metric
    lines = [
        f"Release {opening.release} ships {opening.frozen.champion}. "
        f"{metric_name(metric)} on {result.split.counts.test:,} test rows:"
    ]
    for name, found in result.test.items():
        line = f"  {name:<7}{figure(found[metric]):>10}"
        line += f"  (development {figure(result.development[name][metric])})"
        if result.comparison and (gain := result.comparison.gains.get(name)):
            low, high = signed_percent(gain.low), signed_percent(gain.high)
            line += f"  gain {signed_percent(gain.gain)}, from {low} to {high}"
        lines.append(line)
    if opening.refit:
        lines.append(
            f"The test scored {folder / result.tested_file}, which never saw the test rows. What "
            f"ships is {folder / result.shipped_file}: its recipe refitted on all "
            f"{opening.refit.rows:,} rows, which has no test score of its own."
        )
    return "\n".join([*lines, *result.cautions])
