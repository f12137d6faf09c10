"""Keep what was released: each model in DVC, and the other files in git."""

from tabverdict.errors import InputError
from tabverdict.io.files import write_bytes
from tabverdict.io.workspace import Workspace
from tabverdict.project.outputs import dvc_repository
from tabverdict.release.ledger import CHAMPION, GIT_FILES, Ledger, Opening, git_file, sha256


def restore_releases(workspace: Workspace, ledger: Ledger) -> None:
    """Put back the files that a reset or a clean took."""
    for opening in ledger.openings:
        for name in GIT_FILES:
            path = workspace.releases / str(opening.release) / name
            if not path.exists() and (content := git_file(workspace, path)):
                write_bytes(path, content)
    if ledger.openings:
        ledger.save(workspace)


def require_released_models(workspace: Workspace, opening: Opening) -> None:
    for name, released in opening.model_files.items():
        path = workspace.releases / str(opening.release) / name
        if path.exists() and sha256(path) != released:
            raise InputError(
                f"{path} is not the model that {workspace.ledger} records for release "
                f"{opening.release}. Delete it; `dvc checkout {path}` then restores the right one."
            )


def track_releases(workspace: Workspace) -> list[str]:
    """Hand every released model that is at hand to DVC. Returns a line for each model."""
    ledger, champion, models = Ledger.read(workspace), workspace.model_file(CHAMPION), []
    restore_releases(workspace, ledger)
    notes = []
    for opening in ledger.openings:
        for name, released in opening.model_files.items():
            path = workspace.releases / str(opening.release) / name
            lacks_model = path.parent.exists() and not path.exists()
            if lacks_model and champion.exists() and sha256(champion) == released:
                write_bytes(path, champion.read_bytes())
            if path.exists() and sha256(path) == released:
                models.append(path)
                notes.append(f"{path}: tracked by DVC")
            else:
                notes.append(f"{path}: replaced or missing. Put it back and `dvc add` it.")
    if models:
        with dvc_repository(workspace) as repo:
            repo.add([str(path.absolute()) for path in models], relink=False)
        ledger.save(workspace)
    return notes
