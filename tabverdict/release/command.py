"""`tabverdict release`: freeze the champion, write that down, and only then open the test set."""

import hashlib
import shutil
from datetime import UTC, datetime
from pathlib import Path

from tabverdict import __version__
from tabverdict.errors import InputError
from tabverdict.io import workspace
from tabverdict.io.files import atomic, write_json, write_text
from tabverdict.project.params import read_params
from tabverdict.release.freshness import up_to_date_pipeline
from tabverdict.release.ledger import LEDGER, RESULT_FILE, Frozen, Ledger, Opening
from tabverdict.release.test_scores import Result, TestSet, read_test_rows, score_test_rows
from tabverdict.report.formatting import figure, metric_name, signed_percent
from tabverdict.report.rendering import render
from tabverdict.report.summary_text import model_name
from tabverdict.verdict.evaluation import Evaluation

PAGE = Path(__file__).parent / "templates" / "release.html"
CHAMPION = "champion"


def release(reopen: str | None = None) -> None:
    if reopen is not None and not reopen.strip():
        raise InputError("--reopen needs a reason, which goes in the ledger and on the page.")
    threads = read_params(workspace.PARAMS).threads
    with up_to_date_pipeline() as code:
        evaluation = Evaluation.load(workspace.EVALUATION)
        frozen, ledger = _freeze(evaluation), Ledger.read()
        opening = ledger.find(frozen) or _new_opening(ledger, frozen, code, reopen)
        if opening.folder.exists():
            print("These models were released before. This is the stored result.")
            _restore_model(opening.folder / workspace.RELEASED_MODEL)
        else:
            # Read first, so that rows that cannot be scored do not use up an opening.
            test_set = read_test_rows(evaluation)
            # A recorded opening without a folder was cut short, and does not count again.
            if opening not in ledger.openings:
                ledger = ledger.record(opening)
            _write_release(test_set, evaluation, opening, ledger, threads)
    print(_summary(Result.load(opening.folder / RESULT_FILE), len(ledger.openings)))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _freeze(evaluation: Evaluation) -> Frozen:
    champion = evaluation.ruling.champion
    return Frozen(
        champion=champion,
        threshold=evaluation.records[champion].threshold,
        test_rows=_sha256(workspace.TEST),
        models={x: _sha256(workspace.model_file(x)) for x in [CHAMPION, *evaluation.records]},
    )


def _new_opening(ledger: Ledger, frozen: Frozen, code: str, reason: str | None) -> Opening:
    if ledger.openings and reason is None:
        last = ledger.openings[-1]
        changed = "other models" if last.frozen.test_rows == frozen.test_rows else "other test rows"
        raise InputError(
            f"The test set was opened at {last.opened_at}, for release {last.release}, and these "
            f"are {changed}. Rows that have been looked at before give optimistic scores. To open "
            'it again, give --reopen "your reason"; the release page will show it.'
        )
    return Opening(
        release=ledger.next_release(),
        opened_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        reason=reason,
        frozen=frozen,
        development_rows=_sha256(workspace.DEVELOPMENT),
        code=code,
        version=__version__,
    )


def _write_release(
    test_set: TestSet, evaluation: Evaluation, opening: Opening, ledger: Ledger, threads: int
) -> None:
    with atomic(opening.folder) as folder:
        folder.mkdir()
        shipped = shutil.copyfile(workspace.model_file(CHAMPION), folder / workspace.RELEASED_MODEL)
        files = {name: workspace.model_file(name) for name in evaluation.records}
        files[opening.frozen.champion] = shipped
        result = score_test_rows(
            test_set, files, evaluation, opening, len(ledger.openings), threads
        )
        if _freeze(evaluation) != opening.frozen:
            raise InputError("A model file changed while it was scored. Run `dvc repro` again.")
        write_json(folder / RESULT_FILE, result.model_dump())
        page = render(PAGE, result=result, ledger=ledger, model_name=model_name)
        write_text(folder / PAGE.name, page)


def _restore_model(path: Path) -> None:
    """Git keeps a release's result and not its model, so a fresh clone lacks that file."""
    if not path.exists():
        with atomic(path) as scratch:
            shutil.copyfile(workspace.model_file(CHAMPION), scratch)


def _summary(result: Result, openings: int) -> str:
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
    lines.append(f"Openings of the test set: {openings}. Page: {opening.folder / PAGE.name}")
    return "\n".join([*lines, f"Commit {LEDGER} and {opening.folder}."])
