"""Which numbered versions of a releases folder take the traffic, and `tabverdict route`."""

from pathlib import Path

from pydantic import Field

from tabverdict.errors import InputError
from tabverdict.io.documents import Document, check, parse_yaml
from tabverdict.io.files import write_text
from tabverdict.io.workspace import RELEASED_MODEL
from tabverdict.server.releases import open_checked, released_sha256, version_files

ROUTING_FILE = "routing.json"
CHANGES_REMEMBERED = 20


class Labels(Document):
    stable: int
    canary: int | None = None
    share: float = Field(default=0, ge=0, le=1)
    """Of the requests, for the canary."""

    def __str__(self) -> str:
        if self.canary is None:
            return f"stable: version {self.stable}"
        return f"stable: version {self.stable}; canary: version {self.canary} at {self.share:.1%}"


class Routing(Document):
    current: Labels
    earlier: list[Labels] = []
    """Oldest first. A rollback takes the last."""


def read_routing(releases: Path) -> Routing | None:
    """None means that nothing is pinned, and the newest version that loads is stable."""
    path = releases / ROUTING_FILE
    return check(Routing, parse_yaml(path.read_bytes(), path), path) if path.is_file() else None


def no_versions(releases: Path) -> InputError:
    return InputError(
        f"{releases} holds no <number>/{RELEASED_MODEL} that loads. `tabverdict release` makes one."
    )


def route(
    releases: Path, stable: int | None, canary: int | None, share: float | None, rollback: bool
) -> None:
    changing = (stable, canary, share) != (None, None, None)
    if rollback and changing:
        raise InputError("--rollback cannot be combined with --stable, --canary or --share.")
    pinned = read_routing(releases)
    routing = pinned or _unpinned(releases, leaving_out=canary)
    if not (rollback or changing):
        print(routing.current if pinned else f"{routing.current} (the newest; nothing is pinned)")
        return
    routing = _rolled_back(routing) if rollback else _changed(routing, stable, canary, share)
    files = version_files(releases)
    for version in (routing.current.stable, routing.current.canary):
        if version in files:
            open_checked(files[version], released_sha256(files[version]))
        elif version is not None:
            known = ", ".join(map(str, reversed(files)))
            raise InputError(f"{releases} has no version {version}. It has: {known}.")
    write_text(releases / ROUTING_FILE, routing.model_dump_json(indent=2) + "\n")
    print(routing.current)


def _unpinned(releases: Path, leaving_out: int | None) -> Routing:
    """What a server has done so far: it moved to each new version that loaded."""
    sound: list[Labels] = []
    for version, path in version_files(releases).items():
        if len(sound) < 2 and version != leaving_out and _loads(path):
            sound.append(Labels(stable=version))
    if not sound and leaving_out in version_files(releases):
        raise InputError(f"A canary needs another version beside it in {releases}, as stable.")
    if not sound:
        raise no_versions(releases)
    return Routing(current=sound[0], earlier=sound[1:])


def _loads(path: Path) -> bool:
    try:
        open_checked(path, released_sha256(path))
    except InputError:
        return False
    return True


def _rolled_back(routing: Routing) -> Routing:
    if not routing.earlier:
        raise InputError("There is nothing to roll back to. Choose a version with --stable.")
    return Routing(current=routing.earlier[-1], earlier=routing.earlier[:-1])


def _changed(
    routing: Routing, stable: int | None, canary: int | None, share: float | None
) -> Routing:
    old = routing.current
    if canary is not None and share is None:
        raise InputError("Give the canary's share of requests too, as in --share 0.1.")
    if stable is None:
        # Naming a stable version alone ends the trial: it promotes the canary, or drops it.
        stable, canary = old.stable, old.canary if canary is None else canary
    if canary is None and share is not None:
        raise InputError("--share needs a canary. Name one with --canary.")
    if canary == stable:
        raise InputError(f"Version {stable} is stable, so it cannot be the canary too.")
    labels = check(Labels, {"stable": stable, "canary": canary, "share": share or 0}, "The route")
    if labels == old:
        return routing
    return Routing(current=labels, earlier=[*routing.earlier, old][-CHANGES_REMEMBERED:])
