"""Free text: TF-IDF of words and word pairs, reduced to a linear score and SVD components."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from tabverdict.arrays import Floats, Ints, sample
from tabverdict.features.blocks import Block, Preprocessing, derived
from tabverdict.features.keys import spellings
from tabverdict.features.linear import fitted_rows, linear_scores
from tabverdict.graph import Graph, ints
from tabverdict.runtime.feeds import TEXTS
from tabverdict.runtime.words import WORD, Words, document_frequency

# Tokenizer gives a batch without any word no columns, which later nodes refuse.
FILLER = "ǂ ǂ "
FEWEST_ROWS = 3
PENALTY = 0.4
SVD_ROWS = 10_000


@dataclass(frozen=True)
class Terms:
    """Term 0 is unknown. Words follow, and then pairs."""

    numbers: dict[str, int]
    """By spelling."""
    words: int
    pairs: Ints
    """Sorted values of first * words + second."""

    @classmethod
    def learn(cls, text: Words, most: int, min_count: int) -> "Terms":
        folded = text.lower_case()
        holders = document_frequency(folded.spelling, text.row)
        kept = [folded.spellings[i] for i in _commonest(holders, most * 2 // 3 + 1, min_count)]
        numbers = spellings(kept)
        numbers |= {
            word: numbers[word.lower()] for word in text.spellings if word.lower() in numbers
        }
        words = len(kept) + 1
        pairs, pair = np.unique(_pairs(text, text.numbered(numbers), words), return_inverse=True)
        holders = document_frequency(pair, text.row[1:]) * (pairs > 0)
        chosen = _commonest(holders, max(most - len(kept), 0), min_count)
        return cls(numbers, words, np.sort(pairs[chosen]))

    def occurrences(self, text: Words) -> sparse.csr_array:
        """How often each row uses each term."""
        word = text.numbered(self.numbers)
        place = pc.index_in(_pairs(text, word, self.words), pa.array(self.pairs))
        pair = place.fill_null(-self.words).to_numpy() + self.words
        term, row = np.concatenate([word, pair]), np.concatenate([text.row, text.row[1:]])
        ones = np.ones(np.count_nonzero(term), np.float32)
        shape = (text.rows, self.words + len(self.pairs))
        return sparse.csr_array((ones, (row[term > 0], term[term > 0])), shape)

    def add_to(self, graph: Graph, text: str) -> str:
        """Each row's terms, padded with zeros, from a text column of shape [rows]."""
        tokens = graph.op(
            "Tokenizer",
            graph.op("StringConcat", np.array([FILLER], object), text),
            domain="com.microsoft",
            mark=0,
            mincharnum=1,
            pad_value="",
            tokenexp=WORD,
        )
        numbers = {"": 0} | self.numbers
        word = graph.lookup(tokens, np.array(list(numbers), object), ints(*numbers.values()), 0)
        first = graph.op("Slice", word, ints(0), ints(-1), ints(1))
        second = graph.op("Slice", word, ints(1), ints(2**31), ints(1))
        joined = graph.op("Add", graph.op("Mul", first, np.int64(self.words)), second)
        terms = np.arange(len(self.pairs)) + self.words
        pair = graph.lookup(joined, np.append(self.pairs, 0), np.append(terms, 0), 0)
        return graph.op("Concat", word, pair, axis=1)


def add_features(fitting: Preprocessing) -> None:
    for position, name in enumerate(fitting.training.of_type("text")):
        text = fitting.graph.op("Gather", TEXTS, np.int64(position), axis=1)
        fitting.blocks += _blocks(fitting, name, text)


def _blocks(fitting: Preprocessing, name: str, text: str) -> list[Block]:
    graph, training, settings = fitting.graph, fitting.training, fitting.settings
    texts = training.column(name)
    words = Words.of(texts.take(fitted_rows(training)))
    most = training.columns[name].encoding.max_tokens or settings.text_tokens
    terms = Terms.learn(words, most, settings.min_count)
    counts = terms.occurrences(words)
    documents = np.bincount(counts.indices, minlength=counts.shape[1])
    idf = np.log((1 + words.rows) / (1 + documents)).astype(np.float32) + 1
    idf[0] = 0

    def weighed(counts: sparse.csr_array) -> sparse.csr_array:
        length = np.sqrt(1 + counts @ idf**2)
        return sparse.diags_array(1 / length) @ counts @ sparse.diags_array(idf)

    def matrix_of(rows: Ints) -> sparse.csr_array:
        return weighed(terms.occurrences(Words.of(texts.take(rows))))

    matrix = weighed(counts)
    slopes, out_of_fold = linear_scores(training, matrix, matrix_of, PENALTY)
    components = _components(matrix, settings.text_components, training.seed)

    # Whole numbers add up exactly in any order, so padding cannot move a score across a split.
    table = np.column_stack([slopes, components, idf]) * idf[:, None]
    unit = np.maximum(np.abs(table).max(axis=0), 1e-30) / 2**12
    gathered = graph.op(
        "Gather", np.round(table / unit).astype(np.float32), terms.add_to(graph, text)
    )
    sums = graph.cast(graph.op("ReduceSum", gathered, ints(1), keepdims=0), np.float64)
    sums = graph.op("Mul", sums, unit)
    width, last = slopes.shape[1], table.shape[1] - 1

    def columns(start: int, stop: int) -> str:
        return graph.op("Slice", sums, ints(start), ints(stop), ints(1))

    length = graph.op("Sqrt", graph.op("Add", columns(last, last + 1), np.float64(1)))
    score = graph.op("Div", columns(0, width), length)
    summary = graph.op("Concat", graph.op("Div", columns(width, last), length), length, axis=1)
    return [
        Block("linear scores", score, derived((name,), width), out_of_fold),
        Block("TF-IDF and its SVD", summary, derived((name,), last - width + 1)),
    ]


def _commonest(holders: Ints, most: int, min_count: int) -> Ints:
    """A term that few rows hold could be a name, and the graph would spell it out."""
    order = np.argsort(-holders, kind="stable")[:most]
    return order[holders[order] >= max(min_count, FEWEST_ROWS)]


def _pairs(text: Words, word: Ints, words: int) -> Ints:
    """For each word but the first, its pair with the word before, or 0."""
    adjacent = (text.row[1:] == text.row[:-1]) & (word[1:] > 0) & (word[:-1] > 0)
    return np.where(adjacent, word[:-1] * words + word[1:], 0)


def _components(matrix: sparse.csr_array, count: int, seed: int) -> Floats:
    """The leading right singular vectors [terms, at most count]."""
    if not count:
        return np.zeros((matrix.shape[1], 0))
    matrix = matrix[sample(matrix.shape[0], SVD_ROWS, seed)]
    return randomized_svd(matrix, count, n_iter=2, random_state=seed)[2].T
