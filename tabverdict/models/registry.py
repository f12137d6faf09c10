"""Find a model by its name in the roster: it is the module of that name that defines `LEARNER`.

No list names the models, so adding one changes no other model's code, and retrains none.
"""

import importlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tabverdict.models.learner import Learner

BASELINE = "gbt"


@cache
def model_modules() -> dict[str, str]:
    """Each model's module, found without importing it."""
    return {
        path.stem: f"tabverdict.models.{path.parent.name}.{path.stem}"
        for path in sorted(Path(__file__).parent.glob("*/*.py"))
        if "\nLEARNER = " in path.read_text(encoding="utf-8")
    }


def load_learner(model: str) -> "Learner[Any]":
    return importlib.import_module(model_modules()[model]).LEARNER
