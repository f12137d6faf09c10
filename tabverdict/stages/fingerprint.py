"""Write one hash file for each stage. The runner has checked params.yaml by now."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from tabverdict.errors import InputError
from tabverdict.io import workspace
from tabverdict.io.files import write_text
from tabverdict.models.registry import SECTIONS
from tabverdict.project.fingerprint import code_hash, hash_name
from tabverdict.table.schema import read_schema
from tabverdict.verdict.scoring import judging_metric

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params) -> None:
    _check_against_schema(params)
    for script in Path(__file__).parent.glob("[a-z]*.py"):
        for model in SECTIONS if script.stem == "train" else [None]:
            path = workspace.CODE_HASHES / hash_name(script.stem, model)
            write_text(path, code_hash(script.stem, model) + "\n")


def _check_against_schema(params: Params) -> None:
    """Settings that do not fit the table would otherwise fail only after all training."""
    try:
        schema = read_schema(workspace.SCHEMA)
    except InputError:
        return  # The validate stage comes next, and reports it.
    judging_metric(params.verdict, params.decision, schema)
