"""A linear score for each vector column, beside its elements."""

import numpy as np

from tabverdict.arrays import Floats, Ints
from tabverdict.features.blocks import Block, Preprocessing, derived
from tabverdict.features.linear import fitted_rows, linear_scores

PENALTY = 1.0


def add_features(fitting: Preprocessing) -> None:
    for name in fitting.training.of_type("vector"):
        fitting.blocks.append(_score(fitting, name))


def _score(fitting: Preprocessing, name: str) -> Block:
    graph, training, elements = fitting.graph, fitting.training, fitting.numbers_of(name)
    vectors = training.column(name).flatten().to_numpy().reshape(len(training), -1)
    known = np.nan_to_num(vectors[fitted_rows(training)])
    centre = known.mean(axis=0)
    length = float(np.sqrt(known.var(axis=0).sum())) or 1.0

    def matrix_of(rows: Ints) -> Floats:
        return np.nan_to_num((vectors[rows] - centre) / length)

    matrix = matrix_of(fitted_rows(training))
    slopes, out_of_fold = linear_scores(training, matrix, matrix_of, PENALTY)
    out_of_fold[np.isnan(vectors).any(axis=1)] = np.nan
    score = graph.op("MatMul", graph.op("Sub", elements, centre.astype(float)), slopes / length)
    # Rounding hides the last bits, which vary with the batch's size and could flip a split.
    rounded = graph.cast(graph.cast(score, np.float32), np.float64)
    return Block("linear scores", rounded, derived((name,), slopes.shape[1]), out_of_fold)
