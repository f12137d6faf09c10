"""Keep the served models in step with the files, and never let go of one for a broken one."""

import logging
import random
from dataclasses import dataclass, replace
from pathlib import Path

from tabverdict.errors import InputError
from tabverdict.io.workspace import RELEASED_MODEL
from tabverdict.runtime.model import Model
from tabverdict.server.history_file import HistoryFile, LoadedHistory
from tabverdict.server.releases import (
    LEDGER_FILE,
    FileState,
    open_checked,
    released_sha256,
    version_files,
)
from tabverdict.server.routing import no_versions, read_routing
from tabverdict.server.usage import Usage

log = logging.getLogger("tabverdict")

HASH_DIGITS = 12
Stamp = tuple[Path, str | None, FileState | None]
"""A file as it was at one moment, with the SHA-256 that it was to have."""


@dataclass(frozen=True)
class Version:
    name: str
    """A release's number, or the start of a lone file's SHA-256."""
    model: Model
    usage: Usage
    sha256: str
    stamp: Stamp
    history: LoadedHistory | None = None


@dataclass(frozen=True)
class Deployment:
    """Replaced whole, so that a request sees one consistent state from start to end."""

    stable: Version
    canary: Version | None = None
    share: float = 0

    @property
    def labelled(self) -> dict[str, Version]:
        return {"stable": self.stable} | ({"canary": self.canary} if self.canary else {})

    def draw(self) -> Version:
        return self.canary if self.canary and random.random() < self.share else self.stable


class Versions:
    def __init__(self, source: Path, history: HistoryFile | None = None) -> None:
        self._history = history or HistoryFile(None)
        self._source = source
        self._is_folder = source.is_dir()
        self._loaded: list[Version] = []
        self._waiting: dict[Stamp, Version] = {}
        self._refusals: dict[Stamp, str] = {}
        self.problems: list[str] = []
        """Why the latest refresh could not serve what the files ask for."""
        problems: list[str] = []
        self.deployment = self._wanted(problems)
        self._adopt(self.deployment, problems)
        if self._is_folder and not (source / LEDGER_FILE).is_file():
            log.warning("%s has no %s to check its models against", source, LEDGER_FILE)

    def refresh(self) -> None:
        self._history.poll(version.history for version in self._loaded)
        deployment, problems = self.deployment, list[str]()
        # Each `dvc exp run` overwrites models/champion.onnx, and that is no release.
        if self._is_folder:
            try:
                deployment = self._wanted(problems)
            except (InputError, OSError) as error:
                problems.append(str(error))
        stable = self._with_newest_history(deployment.stable, problems)
        canary = deployment.canary and self._with_newest_history(deployment.canary, problems)
        self._adopt(Deployment(stable, canary, deployment.share), problems)

    def _with_newest_history(self, version: Version, problems: list[str]) -> Version:
        history = self._history.prepared(version.model.card, problems)
        return version if history is version.history else replace(version, history=history)

    def _adopt(self, deployment: Deployment, problems: list[str]) -> None:
        for problem in problems:
            if problem not in self.problems:
                log.warning("Refused: %s", problem)
        if deployment != self.deployment or not self._loaded:
            names = (f"{label} {version.name}" for label, version in deployment.labelled.items())
            log.info("Serving %s", ", ".join(names))
        self.deployment, self.problems = deployment, problems
        self._loaded = list(deployment.labelled.values())

    def _wanted(self, problems: list[str]) -> Deployment:
        if not self._is_folder:
            return Deployment(self._load(self._source))
        routing = read_routing(self._source)
        if routing is None:
            return Deployment(self._newest(problems))
        labels = routing.current
        stable = self._load(self._file(labels.stable))
        if labels.canary is not None:
            try:
                canary = self._load(self._file(labels.canary))
                return Deployment(stable, canary, labels.share)
            except InputError as error:
                problems.append(str(error))
        return Deployment(stable)

    def _file(self, number: int) -> Path:
        return version_files(self._source).get(number, self._source / str(number) / RELEASED_MODEL)

    def _newest(self, problems: list[str]) -> Version:
        for path in version_files(self._source).values():
            try:
                return self._load(path)
            except InputError as error:
                # Damage to the file of a model in memory is no reason to go back a version.
                if any(version.stamp[0] == path for version in self._loaded):
                    raise
                problems.append(str(error))
        raise InputError(problems.pop(0)) if problems else no_versions(self._source)

    def _load(self, path: Path) -> Version:
        released = released_sha256(path)
        stamp = (path, released, FileState.of(path) if path.is_file() else None)
        serving = next((version for version in self._loaded if version.stamp[0] == path), None)
        if serving and serving.stamp == stamp:
            return serving
        if stamp in self._waiting:
            return self._admit(stamp)
        if stamp in self._refusals:
            raise InputError(self._refusals[stamp])
        try:
            # Even without a ledger, a version stays the file that it was.
            model, sha256 = open_checked(path, released or (serving.sha256 if serving else None))
        except InputError as error:
            self._refusals[stamp] = str(error)
            raise
        if serving and serving.sha256 == sha256:
            return replace(serving, stamp=stamp)
        name = path.parent.name if self._is_folder else sha256[:HASH_DIGITS]
        self._waiting[stamp] = Version(name, model, Usage(model), sha256, stamp)
        return self._admit(stamp)

    def _admit(self, stamp: Stamp) -> Version:
        """A model waits in memory while the history lacks what it needs."""
        version = self._with_newest_history(self._waiting[stamp], [])
        del self._waiting[stamp]
        return version
