"""Store what a released version writes, so that tests can hold every later version to it.

    git worktree add ../released COMMIT
    python -m tests.released.freeze ../released tests/released/format-N

Only documented commands run, with the released checkout first on Python's path.
"""

import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.projects import make_table, run, start_project

ROWS, NEW_ROWS = 400, 60
MODELS = ("gbt", "blend")
SMALL = {"features.text_components": 2, "mlp.members": 2, "model.interaction_width": 8}
OWN_STAGE = """\
  # Ours, for the weekly mail.
  mail:
    cmd: python -c "import shutil; shutil.copy('reports/report.md', 'mail.md')"
    deps: [reports/report.md]
    outs: [mail.md]

plots:"""


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text, old
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def commit(project, message):
    run("git", "add", "-A", cwd=project)
    run("git", "commit", "-qm", message, cwd=project)


def project_with_two_releases(folder):
    settings = SMALL | {"seed": 3, "split.test_share": 0.25, "decision.capacity": 0.3}
    start_project(folder, make_table("binary", ROWS), settings=settings)
    edit(folder / "params.yaml", "\nverdict:", "\n# Agreed with finance.\nverdict:")
    edit(folder / "dvc.yaml", "plots:", OWN_STAGE)
    run("dvc", "repro", cwd=folder)
    run("tabverdict", "release", cwd=folder)
    commit(folder, "Release 1")
    run("dvc", "exp", "run", "-S", "data/schema.yaml:+columns.age.available=false", cwd=folder)
    run("tabverdict", "release", "--reopen", "Age is not known in time", cwd=folder)
    commit(folder, "Release 2")
    return folder


def archive(project, path):
    """Without what names this machine, and without DVC's cache, as after a clone and a pull."""

    def keep(member):
        left_out = (".dvc/tmp", ".dvc/cache", ".git/logs", ".git/hooks")
        if member.name.removeprefix("./").startswith(left_out):
            return None
        member.uname = member.gname = ""
        return member

    for reference in run("git", "for-each-ref", "refs/exps", cwd=project).stdout.splitlines():
        run("git", "update-ref", "-d", reference.split()[-1], cwd=project)
    run("git", "gc", "--quiet", "--prune=now", cwd=project)
    with tarfile.open(path, "w:xz") as file:
        file.add(project, ".", filter=keep)


def store_models(project, task, folder):
    """Each model file, with its scores, reasons and drift findings on new rows."""
    folder.mkdir(parents=True)
    make_table(task, NEW_ROWS, seed=1).to_csv(folder / "rows.csv", index=False)
    for name in MODELS:
        shutil.copy(project / "models" / f"{name}.onnx", folder)
        inputs = [f"{name}.onnx", "rows.csv"]
        run("tabverdict", "predict", *inputs, "-o", f"{name}.csv", "--explain", 2, cwd=folder)
        run("tabverdict", "drift", *inputs, "--json", f"{name}.json", cwd=folder, check=False)


def main(checkout, out):
    os.environ["PYTHONPATH"] = str(checkout.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        binary = project_with_two_releases(Path(scratch, "binary"))
        store_models(binary, "binary", out / "binary")
        archive(binary, out / "project.tar.xz")
        for task, options in (("multiclass", []), ("regression", ["--time", "joined"])):
            project = Path(scratch, task)
            start_project(project, make_table(task, ROWS), *options, settings=SMALL)
            run("dvc", "repro", cwd=project)
            store_models(project, task, out / task)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
