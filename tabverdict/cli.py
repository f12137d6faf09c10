"""The `tabverdict` command. Each handler is imported only when it is called."""

import argparse
import importlib
import io
import sys
import traceback
from pathlib import Path
from typing import Any

from tabverdict import __version__
from tabverdict.cores import limit_blas_threads
from tabverdict.errors import InputError
from tabverdict.io.workspace import Workspace

EXTRAS = {
    "train": "torch lightgbm numba dvc pandera onnx scipy sklearn tqdm psutil",
    "explain": "lightgbm",
    "serve": "fastapi starlette uvicorn prometheus_client",
    "ray": "ray",
}
TRAINING_COMMANDS = ("init", "stage", "release", "upgrade")
CRASHED = 70
"""EX_SOFTWARE. Python's own status would be 1, which from `drift` means an alert."""


class _Once(argparse.Action):
    """argparse would keep the last value and drop the first without a word."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{option_string} is given twice, and takes one value. Keep one.")
        setattr(namespace, self.dest, values)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tabverdict",
        description="Does a neural network earn its slot over gradient-boosted trees?",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(handler=handler)
        return subparser

    def settings_option(subparser: argparse.ArgumentParser, summary: str) -> None:
        subparser.add_argument(
            "--set", dest="settings", action="append", default=[], metavar="KEY=VALUE", help=summary
        )

    def history_option(subparser: argparse.ArgumentParser, note: str = "") -> None:
        summary = f"the earlier rows, for a model with history features{note}"
        subparser.add_argument("--history", action=_Once, type=Path, metavar="TABLE", help=summary)

    add = (
        init := command("init", "project.init:init", "start a project from a table")
    ).add_argument
    add("table", type=Path, help="CSV, TSV, Parquet, xlsx or JSON Lines")
    add("--target", action=_Once, required=True, metavar="COL", help="the column to predict")
    add("--dir", dest="folder", type=Path, default=Path(), help="the project's folder (default: .)")
    add("--task", choices=["binary", "multiclass", "regression"], help="default: inferred")
    add("--positive", action=_Once, metavar="LABEL", help="a binary target's positive label")
    add(
        "--time",
        action=_Once,
        metavar="COL",
        help="split by this time, or by YEAR,MONTH,DAY columns",
    )
    add(
        "--entity",
        action=_Once,
        metavar="COL",
        help="keep each value of this column within one split",
    )
    add("--series", action="append", default=[], metavar="COL", help="a key of what recurs in time")
    add("--horizon", action=_Once, metavar="8w", help="the longest lead to predict at")
    add("--exclude", action="append", default=[], metavar="COL", help="keep out of every model")
    add("--test", action=_Once, type=Path, metavar="TABLE", help="your own test table")
    settings_option(init, "any key of params.yaml or data/schema.yaml, as in read.date_order=dmy")

    add = command("release", "project.runner:run_release", "open the test set, once").add_argument
    add("--reopen", metavar="REASON", help="open it again, for other models")
    add("--refit", action="store_true", help="then ship the champion's recipe fitted on all rows")

    command("upgrade", "project.upgrade:upgrade", "bring a project up to this version")

    predict = command("predict", "runtime.batch:predict_file", "score a table with a model file")
    add = predict.add_argument
    add("model", type=Path)
    add("table", type=Path)
    add("-o", "--out", type=Path, required=True, help="a .csv or .parquet file")
    add("--keep", action="append", default=[], metavar="COL", help="copy this column to the output")
    add("--explain", type=int, default=0, metavar="N", help="add each row's N strongest reasons")
    add("--engine", choices=["local", "ray"], default="local", help="ray scores a Parquet folder")
    history_option(predict)
    settings_option(predict, "how to read this table, as in read.date_order=dmy")

    serve = command("serve", "server.run:serve", "serve predictions over HTTP")
    add = serve.add_argument
    add("source", type=Path, metavar="MODEL_OR_RELEASES_FOLDER")
    add("--host", default="127.0.0.1")
    add("--port", type=int, default=8000)
    add("--no-auth", action="store_true", help="allow other hosts without TABVERDICT_TOKEN")
    history_option(serve, "; reloaded when it changes")
    settings_option(serve, "how to read the history, as in read.date_order=dmy")

    add = command("route", "server.routing:route", "choose the versions to serve").add_argument
    add("releases", type=Path, metavar="RELEASES_FOLDER")
    add("--stable", type=int, metavar="VERSION")
    add("--canary", type=int, metavar="VERSION")
    add("--share", type=float, help="the canary's share of requests, from 0 to 1")
    add("--rollback", action="store_true", help="undo the latest change")

    drift = command("drift", "drift.command:drift", "compare new rows with the training rows")
    add = drift.add_argument
    add("model", type=Path)
    add("table", type=Path)
    add("--json", dest="json_path", type=Path, metavar="FILE", help="write the findings as JSON")
    add("--html", dest="html_path", type=Path, metavar="FILE", help="write them as a page")
    history_option(drift)
    settings_option(drift, "how to read this table, as in read.date_order=dmy")

    add = command("stage", "project.runner:run_stage", "run one stage (DVC calls it)").add_argument
    add("stage")
    add("model", nargs="?")
    return parser


def main(arguments: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows is in a code page that lacks most scripts. stderr does this already.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(vars(build_parser().parse_args(arguments)))
    except Exception:
        traceback.print_exc()
        return CRASHED


def _run(options: dict[str, Any]) -> int:
    limit_blas_threads()
    command = options.pop("command")
    module, function = options.pop("handler").split(":")
    if options.get("engine") == "ray":
        module = "runtime.ray_predict"
    options.pop("engine", None)
    if command in ("stage", "release", "upgrade"):
        options["workspace"] = Workspace()
    try:
        return getattr(importlib.import_module(f"tabverdict.{module}"), function)(**options) or 0
    except InputError as error:
        message = str(error)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        return 141
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ModuleNotFoundError as error:
        extra = _extra_with((error.name or "").partition(".")[0], command)
        if extra is None:
            raise
        message = f"`{command}` needs the extra tabverdict[{extra}]: {error.name} is not installed."
        if command == "stage":
            message += f" DVC ran {sys.executable}, the `python` on PATH. Activate the right one."
    except MemoryError:
        message = f"`{command}` ran out of memory. Use fewer rows or columns, or a larger machine."
    except KeyboardInterrupt:
        return 130
    print(f"tabverdict: {message}", file=sys.stderr)
    return 2


def _extra_with(package: str, command: str) -> str | None:
    extras = [extra for extra, packages in EXTRAS.items() if package in packages.split()]
    if not extras:
        return None
    return extras[0] if command in TRAINING_COMMANDS else extras[-1]
