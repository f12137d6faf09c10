"""Make sure that the model files are what the present data, settings and code produce."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from dvc.exceptions import DvcException
from dvc.repo import Repo, lock_repo

from tabverdict.errors import InputError
from tabverdict.io.workspace import Workspace
from tabverdict.project.fingerprint import code_hash, hash_name
from tabverdict.project.pipeline import require_current

MOST_STAGES_NAMED = 4


@contextmanager
def up_to_date_pipeline(workspace: Workspace) -> Iterator[str]:
    """Yield one hash of all stages' code, and keep other DVC commands out meanwhile."""
    require_current(workspace)
    pipeline = str(workspace.pipeline.absolute())
    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        with Repo(str(workspace.root)) as repo, lock_repo(repo):
            stages = [stage.name for stage in repo.stage.collect(pipeline)]
            stale = [name.rpartition(":")[2] for name in repo.status([pipeline])]
            # DVC learns of changed code only when `fingerprint` runs, and always lists that stage.
            code = {}
            for name in sorted(stages):
                stage, _, model = name.partition("@")
                # A stage that the user added has no hash.
                if (recorded := workspace.code_hashes / hash_name(stage, model or None)).is_file():
                    code[name] = code_hash(stage, model or None)
                    if recorded.read_text().strip() != code[name]:
                        stale.append(name)
            if stale := [name for name in stages if name in stale and name != "fingerprint"]:
                more = " and more" if len(stale) > MOST_STAGES_NAMED else ""
                raise InputError(
                    f"The pipeline is not up to date ({', '.join(stale[:MOST_STAGES_NAMED])}"
                    f"{more}). Run `dvc repro`, read the report, and then release."
                )
            yield hashlib.sha256("".join(code.values()).encode()).hexdigest()
    except DvcException as error:
        raise InputError(f"DVC cannot tell if the pipeline is up to date: {error}") from None
