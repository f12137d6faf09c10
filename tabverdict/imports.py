"""Keep libraries from importing large packages that they only look for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def hidden(*packages: str) -> Iterator[None]:
    """Within the block, importing these fails, unless they are loaded already.

    None in `sys.modules` would not do: compiled modules take it for the package itself.
    """

    class Refusal:
        def find_spec(self, name: str, path: object = None, target: object = None) -> None:
            if name in packages:
                raise ModuleNotFoundError(f"{name} is hidden here", name=name)

    sys.meta_path.insert(0, refusal := Refusal())
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)
