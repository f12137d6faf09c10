"""Keep libraries from importing large packages that they only look for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _Refusal:
    def __init__(self, packages: tuple[str, ...]) -> None:
        self.packages = packages

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self.packages:
            raise ModuleNotFoundError(f"{name} is hidden here", name=name)


@contextmanager
def hidden(*packages: str) -> Iterator[None]:
    """Within the block, importing these fails, unless they are loaded already.

    None in `sys.modules` would not do: compiled modules take it for the package itself.
    """
    sys.meta_path.insert(0, refusal := _Refusal(packages))
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)


def reveal() -> None:
    """Undo every enclosing `hidden`, for a library that really needs those packages."""
    for finder in sys.meta_path:
        if isinstance(finder, _Refusal):
            finder.packages = ()
