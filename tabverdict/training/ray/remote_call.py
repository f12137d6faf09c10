"""Work for another machine, which refuses it unless it has the sender's code and files."""

import hashlib
import os
import pickle
import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Generic, TypeVar

from tabverdict.cores import limit_blas_threads
from tabverdict.errors import InputError

Result = TypeVar("Result")

PACKAGE = Path(__file__).parents[2]
LIBRARIES = ("lightgbm", "numba", "numpy", "onnxruntime", "pyarrow", "torch")


@dataclass(frozen=True)
class RemoteCall(Generic[Result]):
    call: bytes
    """Pickled apart, so that other code is noticed before it tries to load the call."""
    code: dict[str, str]
    files: dict[Path, tuple[int, int] | None]

    def __call__(self, *arguments: Any) -> Result:
        node, code = f"The Ray node {socket.gethostname()}", _code()
        for name, version in self.code.items():
            # A library that the node lacks matters only if the call imports it.
            if code.get(name, version) != version:
                raise InputError(
                    f"{node} runs other code: its {name} is {code[name]}, and this machine's is "
                    f"{version}. Install the same on every node."
                )
        for file, stamp in self.files.items():
            if (seen := _stamp(file)) is None or seen != stamp:
                raise InputError(
                    f"{node} {'sees another' if seen else 'cannot read'} {file}. "
                    "Mount that folder at the same path on every node."
                )
        limit_blas_threads()
        return pickle.loads(self.call)(*arguments)


def remote_call(call: Callable[..., Result], files: Iterable[Path]) -> RemoteCall[Result]:
    """`files` are the absolute paths that the call reads."""
    return RemoteCall(pickle.dumps(call), _code(), {file: _stamp(file) for file in files})


@cache
def _code() -> dict[str, str]:
    digest = hashlib.sha256()
    for path in sorted(PACKAGE.rglob("*.py")):
        digest.update(path.read_text(encoding="utf-8").encode())
    code = {"tabverdict": f"source {digest.hexdigest()[:12]}"}
    for library in LIBRARIES:
        for installed in metadata.distributions(name=library):
            # The CPU and CUDA builds of one torch differ after the plus sign.
            code.setdefault(library, installed.version.partition("+")[0])
    return code


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        # Opening a file makes NFS refresh what it has cached about it.
        with file.open("rb") as stream:
            status = os.fstat(stream.fileno())
    except OSError:
        return None
    return status.st_size, int(status.st_mtime)
