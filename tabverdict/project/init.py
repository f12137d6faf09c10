"""`tabverdict init`: from a table to a project in which `dvc repro` gives a verdict."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tabverdict.errors import InputError, suggest
from tabverdict.io.documents import parse_yaml, read_yaml, yaml_text
from tabverdict.io.workspace import Workspace
from tabverdict.project.conclusions import conclusions
from tabverdict.project.params import TEMPLATE, with_defaults
from tabverdict.project.scaffold import Scaffold, scaffold
from tabverdict.project.schema_text import schema_text
from tabverdict.project.versioning import commit, start_git, track_tables
from tabverdict.table.inference.proposal import check_test_table, propose, read_outline
from tabverdict.table.inference.roles import Request
from tabverdict.table.overrides import assign, parse_overrides
from tabverdict.table.schema import Files, ReadOptions, Schema
from tabverdict.task import Kind

WORKSPACE = Workspace()
"""Its paths are relative, and are taken from the new project's folder."""
DATA = WORKSPACE.data
_SCHEMA_KEYS = (
    "read",
    "columns",
    "target",
    "time",
    "entity",
    "series",
    "horizon",
    "history",
    "crosses",
)
# The pipeline would replace these, so they must not be someone's own.
_PIPELINE_FILES = (
    *(WORKSPACE.params, WORKSPACE.pipeline, WORKSPACE.schema, Path("dvc.lock")),
    *(WORKSPACE.code_hashes.parent, WORKSPACE.metrics, WORKSPACE.cost, WORKSPACE.audit),
    *(WORKSPACE.page, WORKSPACE.summary, WORKSPACE.plots),
)
# `dvc exp run` commits whatever a stage depends on, unless git ignores it.
_ONLY_POINTERS = ("/*", "!/.gitignore", f"!/{WORKSPACE.schema.name}", "!/*.dvc")


def init(
    table: Path,
    target: str,
    folder: Path = Path(),
    task: Kind | None = None,
    positive: str | None = None,
    time: str | None = None,
    entity: str | None = None,
    series: Sequence[str] = (),
    horizon: str | None = None,
    exclude: Sequence[str] = (),
    test: Path | None = None,
    settings: Sequence[str] = (),
) -> None:
    places = _places(table, test)
    _require_free(folder, places)
    overrides = parse_overrides(settings)
    for_schema = {k: v for k, v in overrides.items() if k.partition(".")[0] in _SCHEMA_KEYS}
    params_text = _params_text({k: v for k, v in overrides.items() if k not in for_schema})
    params = with_defaults(parse_yaml(params_text, "--set"), "--set")
    params.check_models("--set")
    request = Request(
        target=target,
        task=for_schema.pop("target.task", task),
        positive=for_schema.pop("target.positive", positive),
        time=_text(for_schema.pop("time", time)),
        entity=_text(for_schema.pop("entity", entity)),
        series=for_schema.pop("series", series),
        horizon=for_schema.pop("horizon", horizon and parse_yaml(horizon, "--horizon")),
        exclude=exclude,
        entity_is_split=params.split.rule not in ("random", "time"),
        overrides=for_schema,
    )
    outline = read_outline(table, request)
    names = [place.name for place in places]
    files = Files(table=names[0], test=names[1] if test else None)

    # Reading the table takes about as long as handing it to DVC, so each gets a core.
    with ThreadPoolExecutor(1) as pool, scaffold(folder.resolve()) as project:
        reading = pool.submit(propose, outline, files)
        start_git(project, list(places))
        lists = _lay_tables(project, places)
        pointers = track_tables(project, list(places))
        proposal = reading.result()
        if test:
            check_test_table(test, proposal.schema)
        texts = {
            WORKSPACE.params: params_text,
            WORKSPACE.pipeline: _template("dvc.yaml"),
            WORKSPACE.schema: schema_text(proposal.schema),
        }
        for name, text in texts.items():
            project.write(name, text)
        notes = commit(project, [*texts, *lists, *pointers])
    print(conclusions(proposal))
    enter = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    command = f"{_activation()}{enter}dvc repro"
    print("", *notes, f"Check {folder / WORKSPACE.schema}, then run: {command}", sep="\n")


def _activation() -> str:
    """DVC runs the `python` on PATH, even when DVC itself is called by its full path."""
    scripts, found = Path(sys.executable).parent, shutil.which("python")
    # Asking it, since it may be a version manager's shim for this very interpreter.
    same = f"import sys; sys.exit(sys.prefix != {sys.prefix!a})"
    if found and subprocess.run([found, "-c", same], capture_output=True).returncode == 0:
        return ""
    if os.name == "nt":
        return f'"{scripts / "activate"}" && '
    return f'export PATH={shlex.quote(str(scripts))}:"$PATH" && '


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _places(table: Path, test: Path | None) -> dict[Path, Path]:
    """Where each table goes in the project, under a name that git and DVC take literally."""
    if test and not test.exists():
        raise InputError(f"{test} does not exist.")
    if test and test.resolve() == table.resolve():
        raise InputError(f"{test} is the table itself, so it cannot be its test table.")
    places: dict[Path, Path] = {}
    for source in filter(None, (table, test)):
        name = re.sub(r"[^\w.=-]+", "_", source.absolute().name).lstrip(".-") or "table"
        places[DATA / (f"test-{name}" if DATA / name in places else name)] = source
    return places


def _require_free(folder: Path, places: Mapping[Path, Path]) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a folder with --dir.")
    wanted = [folder / name for name in _PIPELINE_FILES]
    wanted += folder.glob(str(WORKSPACE.model_file("*")))
    for place, source in places.items():
        wanted.append(folder / f"{place}.dvc")
        if not _in_place(folder / place, source):
            wanted.append(folder / place)
    if taken := [path for path in wanted if path.exists() or path.is_symlink()]:
        raise InputError(f"{taken[0]} exists, and init never overwrites. Choose another --dir.")


def _in_place(place: Path, source: Path) -> bool:
    return place.resolve() == source.resolve()


def _params_text(overrides: Mapping[str, Any]) -> str:
    """The template with these values, and with its comments."""
    content = read_yaml(TEMPLATE / "params.yaml", comments=True)
    for key, value in overrides.items():
        if (block := key.partition(".")[0]) not in content:
            known = [
                *content,
                *Schema.model_fields,
                *(f"read.{k}" for k in ReadOptions.model_fields),
            ]
            known += [f"{k}.{i}" for k, v in content.items() if isinstance(v, dict) for i in v]
            hint = suggest(key, known) or suggest(block, known)
            raise InputError(f"--set {key}: there is no such setting.{hint}")
        assign(content, key, value)
    return yaml_text(content)


def _template(name: str) -> str:
    return (TEMPLATE / name).read_text(encoding="utf-8")


def _lay_tables(project: Scaffold, places: Mapping[Path, Path]) -> list[Path]:
    """Copy the tables in and keep them out of git. Returns the files that do the latter."""
    originals = []
    for place, source in places.items():
        if not _in_place(project.folder / place, source):
            project.copy_table(source, place)
            if source.resolve().is_relative_to(project.folder):
                inside = source.resolve().relative_to(project.folder).as_posix()
                originals.append("/" + re.sub(r"[][*?\\]", r"\\\g<0>", inside))
    lists = {
        # Many repositories ignore data/ whole, which would hide the schema and DVC's pointers.
        Path(".gitignore"): [*_template("gitignore").splitlines(), f"!/{DATA}/", *originals],
        Path(".dvcignore"): _template("dvcignore").splitlines(),
        # Converted line ends would change the hashes in dvc.lock.
        Path(".gitattributes"): [f"/{DATA}/** -text", "/reports/*.json -text"],
        DATA / ".gitignore": list(_ONLY_POINTERS),
    }
    for name, lines in lists.items():
        project.add_lines(name, lines)
    return list(lists)
