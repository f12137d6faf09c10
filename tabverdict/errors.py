"""The one error that users see without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A fault in what the user gave us. The message names the place and the remedy."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the names nearest to a mistyped one."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=3, cutoff=0.5)
    if not nearest:
        return ""
    return f" Did you mean {' or '.join(repr(by_folded[match]) for match in nearest)}?"
