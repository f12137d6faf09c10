"""Does a neural network earn its slot over gradient-boosted trees on your table?"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from tabverdict.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Mapping
    from os import PathLike

    import pandas as pd

    from tabverdict.runtime.model import Model

__all__ = ["InputError", "load"]
__version__ = "0.1.0"

# onnxruntime reads this as it loads. Without it, it makes a device id and reports to Microsoft.
if not os.environ.get("ORT_DISABLE_TELEMETRY"):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def load(
    path: str | PathLike[str],
    *,
    threads: int = 0,
    read: Mapping[str, str] | None = None,
    history: pd.DataFrame | None = None,
) -> Model:
    """Open a model file. With `threads=0`, large batches use every core.

    `read` says how text cells are written, as in {"date_order": "dmy", "decimal": ","}.
    `history` holds the earlier rows, for a model with history features. It is prepared once.
    """
    from tabverdict.runtime.model import Model

    return Model.open(path, threads=threads, read=read, history=history)
