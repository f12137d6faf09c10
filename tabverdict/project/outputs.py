"""Reach the outputs that dvc.lock records, wherever DVC holds them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tabverdict.errors import InputError
from tabverdict.io.documents import read_yaml
from tabverdict.io.files import atomic
from tabverdict.io.workspace import Workspace


@contextmanager
def dvc_repository(workspace: Workspace) -> Iterator[Any]:
    # Imported here, since a stage seldom needs DVC and would otherwise always wait for it.
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.ERROR)  # Its advice is for people who ran it.
    try:
        with Repo(str(workspace.root)) as repo:
            yield repo
    except DvcException as error:
        raise InputError(f"DVC failed: {error}") from None


def is_locked(workspace: Workspace, output: Path) -> bool:
    stages = read_yaml(workspace.lock).get("stages", {}) if workspace.lock.exists() else {}
    name = output.relative_to(workspace.root).as_posix()
    return any(x["path"] == name for stage in stages.values() for x in stage.get("outs", []))


def fetch_output(workspace: Workspace, output: Path, destination: Path) -> bool:
    """From DVC's cache, or else its remote. False if neither has it."""
    from dvc_data.index import DataIndexDirError

    try:
        with dvc_repository(workspace) as repo, atomic(destination) as scratch:
            source = repo.dvcfs.from_os_path(str(output.absolute()))
            repo.dvcfs.get(source, str(scratch))
    except (FileNotFoundError, DataIndexDirError):
        return False
    return True


def lock_output(workspace: Workspace, stage: str, output: Path) -> None:
    """Cache one output and enter it in dvc.lock. `dvc commit` would call its stage up to date."""
    from dvc.utils.serialize import modify_yaml

    with dvc_repository(workspace) as repo:
        (out,) = repo.find_outs_by_path(str(output.absolute()))
        out.save()
        out.commit()
        entry = {key: value for key, value in out.dumpd().items() if key != "persist"}
    with modify_yaml(str(workspace.lock)) as lock:
        lock.setdefault("schema", "2.0")
        locked = lock.setdefault("stages", {}).setdefault(stage, {"cmd": "tabverdict upgrade"})
        others = [x for x in locked.get("outs", []) if x["path"] != entry["path"]]
        locked["outs"] = [*others, entry]
