"""Put a new project under git, and its tables under DVC."""

import logging
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.repo import Repo

from tabverdict.errors import InputError
from tabverdict.project.scaffold import Scaffold

_DVC_FILES = (Path(".dvc/config"), Path(".dvc/.gitignore"))
_FORMATS_THAT_DVC_READS = {"extensions.objectFormat": "sha1", "extensions.refStorage": "files"}
_STAND_IN = {"user.name": "tabverdict", "user.email": "tabverdict@localhost"}


def start_git(project: Scaffold, tables: Sequence[Path]) -> None:
    """Join the repository around the folder, or start one where none would track it."""
    if not shutil.which("git"):
        raise InputError("git is not installed, and DVC needs it to record experiments.")
    folder = project.claim(".")
    folder.mkdir(exist_ok=True)
    # check-ignore exits with 1 where a repository would track the path, and 128 outside any.
    probe = _git(folder, "check-ignore", "-q", "dvc.yaml", LC_ALL="C")
    if probe.returncode > 1 and "not a git repository" not in probe.stderr:
        raise InputError(
            f"git cannot use the repository around {folder}. Choose another --dir, or see to "
            f"this: {probe.stderr.strip()}"
        )
    if probe.returncode != 1:
        if (folder / ".git").exists():
            raise InputError(f"git cannot track {folder / 'dvc.yaml'}. Choose another --dir.")
        project.claim(".git")
        _must(folder, "init", "-q", GIT_DEFAULT_HASH="sha1", GIT_DEFAULT_REF_FORMAT="files")
    elif tracked := _must(folder, "ls-files", "--", *map(str, tables)).splitlines():
        raise InputError(
            f"git tracks {tracked[0]}, and data belongs in DVC. First run "
            "`git rm -r --cached` on it and commit, or choose another --dir."
        )
    for key, readable in _FORMATS_THAT_DVC_READS.items():
        if (found := _git(folder, "config", "--local", key).stdout.strip()) not in ("", readable):
            raise InputError(
                f"The git repository around {folder} uses {found}, which DVC cannot read. "
                "Choose a --dir outside it."
            )
    project.claim(_must(folder, "rev-parse", "--git-path", "index"))


def track_tables(project: Scaffold, tables: Sequence[Path]) -> list[Path]:
    """Hand the tables to DVC. Returns the new files that belong in git."""
    folder = project.folder
    is_new = not (folder / ".dvc").exists()
    pointers = [Path(f"{table}.dvc") for table in tables]
    for name in (Path(".dvc"), *pointers):
        project.claim(name)
    logging.getLogger("dvc").setLevel(logging.ERROR)  # Its advice is for people who ran it.
    try:
        if is_new:
            nested = not (folder / ".git").exists()
            Repo.init(str(folder), subdir=nested).close()
        with Repo(str(folder)) as repo:
            # DVC calls home after each command, unless the repository says otherwise.
            unset = {"analytics", "check_update"} - repo.config.load_one("repo")["core"].keys()
            if unset:
                project.claim(_DVC_FILES[0])
                with repo.config.edit() as config:
                    config["core"] |= dict.fromkeys(sorted(unset), False)
            repo.add([str(folder / table) for table in tables], relink=False)
    except DvcException as error:
        raise InputError(f"DVC could not set up {folder}: {error}") from None
    return [*pointers, *_DVC_FILES] if unset else pointers


def commit(project: Scaffold, files: Sequence[Path]) -> list[str]:
    """Commit these and nothing else that may be staged. Returns notes for the user."""
    folder, paths = project.folder, list(map(str, files))
    notes = _ensure_identity(project)
    _must(folder, "add", "--force", "--", *paths)
    result = _git(folder, "commit", "-q", "-m", "Start a tabverdict project", "--", *paths)
    if result.returncode:
        said = (result.stderr or result.stdout).strip()
        notes.append(f"The project's files are staged, but git did not commit them: {said}")
    return notes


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


def _git(folder: Path, *arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["git", *arguments],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        errors="surrogateescape",
    )


def _must(folder: Path, *arguments: str, **environment: str) -> str:
    result = _git(folder, *arguments, **environment)
    if result.returncode:
        raise InputError(f"`git {arguments[0]}` failed in {folder}: {result.stderr.strip()}")
    return result.stdout.strip()
