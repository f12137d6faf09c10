"""What a word is, for text features and their graph, the audit and synthetic rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Ints
from tabverdict.runtime.feeds import MAX_TEXT_LENGTH

_FIRST = r"\p{L}\p{N}"
# Indic vowel signs, Arabic vowels and loose accents are marks. Persian words hold joiners.
_LATER = _FIRST + r"\p{M}\x{200C}\x{200D}"
WORD = f"[{_FIRST}][{_LATER}]*"
"""For RE2, which both Arrow and onnxruntime use."""
_BETWEEN_WORDS = f"[^{_LATER}][^{_FIRST}]*"


@dataclass(frozen=True)
class Words:
    """Every word of some texts, in order."""

    spellings: list[str]
    spelling: Ints
    row: Ints
    rows: int

    @classmethod
    def of(cls, texts: pa.Array, characters: int = MAX_TEXT_LENGTH) -> "Words":
        # The space keeps a mark at the very start out of the first word.
        texts = pc.utf8_replace_slice(pc.utf8_slice_codeunits(texts, 0, characters), 0, 0, " ")
        lists = pc.split_pattern_regex(texts, _BETWEEN_WORDS)
        words, row = lists.flatten(), lists.value_parent_indices()
        real = pc.not_equal(words, "")
        encoded = words.filter(real).dictionary_encode()
        spelling, row = encoded.indices.to_numpy(), row.filter(real).to_numpy()
        return cls(encoded.dictionary.to_pylist(), spelling, row, len(texts))

    def numbered(self, numbers: dict[str, int]) -> Ints:
        return np.array([numbers.get(word, 0) for word in self.spellings], np.int64)[self.spelling]

    def lower_case(self) -> "Words":
        encoded = pa.array([x.lower() for x in self.spellings], pa.string()).dictionary_encode()
        spelling = encoded.indices.to_numpy()[self.spelling]
        return Words(encoded.dictionary.to_pylist(), spelling, self.row, self.rows)


def document_frequency(term: Ints, row: Ints) -> Ints:
    """How many rows hold each term, however often a row uses it."""
    rows = row.max(initial=0) + 1
    return np.bincount(np.unique(term.astype(np.int64) * rows + row) // rows)
