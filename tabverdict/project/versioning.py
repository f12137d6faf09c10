"""Put a new project under git, and its tables under DVC."""

import logging
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.repo import Repo

from tabverdict.errors import InputError
from tabverdict.project.scaffold import Scaffold

_DVC_FILES = (".dvc/config", ".dvc/.gitignore")
_STAND_IN = {"user.name": "tabverdict", "user.email": "tabverdict@localhost"}


def put_under_version_control(
    project: Scaffold, tables: Sequence[Path], files: Sequence[str]
) -> list[str]:
    """Commit `files` and the tables' pointers, and nothing else. Returns notes for the user."""
    if not shutil.which("git"):
        raise InputError("git is not installed, and DVC needs it to record experiments.")
    folder = project.folder
    # check-ignore exits with 1 where a repository would track the path, and 128 outside any.
    if _git(folder, "check-ignore", "-q", "dvc.yaml").returncode != 1:
        if (folder / ".git").exists():
            raise InputError(f"git cannot track {folder / 'dvc.yaml'}. Choose another --dir.")
        project.claim(".git")
        _must(folder, "init", "-q")
    elif tracked := _must(folder, "ls-files", "--", *map(str, tables)).splitlines():
        raise InputError(
            f"git tracks {tracked[0]}, and data belongs in DVC. First run "
            f"`git rm -r --cached` on it and commit, or choose another --dir."
        )
    paths = [*files, *_DVC_FILES, *(f"{table}.dvc" for table in tables)]
    project.claim(_must(folder, "rev-parse", "--git-path", "index"))
    _track_with_dvc(project, tables)
    notes = _ensure_identity(project)
    _must(folder, "add", "--force", "--", *paths)
    commit = _git(folder, "commit", "-q", "-m", "Start a tabverdict project", "--", *paths)
    if commit.returncode:
        said = (commit.stderr or commit.stdout).strip()
        notes.append(f"The project's files are staged, but git did not commit them: {said}")
    return notes


def _track_with_dvc(project: Scaffold, tables: Sequence[Path]) -> None:
    folder = project.folder
    is_new = not (folder / ".dvc").exists()
    for name in (".dvc", *(f"{table}.dvc" for table in tables)):
        project.claim(name)
    logging.getLogger("dvc").setLevel(logging.ERROR)  # Its advice is for people who ran it.
    try:
        with chdir(folder):
            if is_new:
                with Repo.init(subdir=not Path(".git").exists()) as repo, repo.config.edit() as c:
                    c["core"] |= {"analytics": False, "check_update": False}
            with Repo() as repo:
                repo.add([str(table) for table in tables], relink=False)
    except DvcException as error:
        raise InputError(f"DVC could not set up {folder}: {error}") from None


def _ensure_identity(project: Scaffold) -> list[str]:
    """DVC signs each experiment, and fails where git has no name for the user."""
    folder = project.folder
    unset = [key for key in _STAND_IN if _git(folder, "config", key).returncode]
    if not unset:
        return []
    project.claim(_must(folder, "rev-parse", "--git-path", "config"))
    for key in unset:
        _must(folder, "config", key, _STAND_IN[key])
    return [
        f"git had no {' or '.join(unset)}, so this repository has a stand-in. Set your own in "
        f"it with `git config {unset[0]} ...`."
    ]


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["git", *arguments], cwd=folder, capture_output=True, text=True, errors="surrogateescape"
    )


def _must(folder: Path, *arguments: str) -> str:
    result = _git(folder, *arguments)
    if result.returncode:
        raise InputError(f"`git {arguments[0]}` failed in {folder}: {result.stderr.strip()}")
    return result.stdout.strip()
