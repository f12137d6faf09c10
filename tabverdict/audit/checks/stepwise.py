"""Stepwise regression: search for a few terms whose weighted sum is the target."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Bools, Floats, sample
from tabverdict.audit.sample import SampledColumn

MOST_TERMS = 8
FEWEST_ROWS = 30
TRIMMED_SHARE = 0.7
TRIALS, TRIAL_ROWS = 1_000, 300


@dataclass(frozen=True)
class Term:
    columns: tuple[SampledColumn, ...]
    text: str
    values: Floats


@dataclass(frozen=True)
class Fit:
    terms: list[Term]
    coefficients: Floats
    residuals: Floats
    """Absolute, in units of the target's spread, on the rows that have every term."""


def forward_selection(
    terms: list[Term], target: Floats, most: int = MOST_TERMS
) -> Iterator[list[int]]:
    """The best term, then the best pair, then that pair with the best further terms."""
    known = ~np.isnan(target)
    if not terms or known.sum() < FEWEST_ROWS:
        return
    matrix = np.array([*(term.values for term in terms), target])
    matrix = np.nan_to_num(matrix - np.nanmean(matrix, axis=1, keepdims=True))[:, known]
    matrix /= np.maximum(np.abs(matrix).max(axis=1, keepdims=True), 1e-300)
    matrix /= np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-300)
    gram = matrix @ matrix.T
    between, with_target = gram[:-1, :-1], gram[-1, :-1]
    yield [int(np.abs(with_target).argmax())]

    # Every pair is tried, since the two sides of a difference may say nothing one at a time.
    unshared = 1 - np.square(between)
    np.fill_diagonal(unshared, 0)
    added = np.square(with_target - between * with_target[:, None]) / np.maximum(unshared, 1e-14)
    explained = np.where(unshared > 1e-14, np.square(with_target)[:, None] + added, -1)
    if explained.max() < 0:
        return
    chosen: list[int] = []
    upcoming = [int(i) for i in np.unravel_index(explained.argmax(), explained.shape)]
    while upcoming and len(chosen) < most:
        for term in upcoming:
            gram = gram - np.outer(gram[term], gram[term] / gram[term, term])
        chosen += upcoming
        yield sorted(chosen)
        unexplained = np.diag(gram)[:-1]
        gains = np.square(gram[-1, :-1]) / np.where(unexplained > 1e-14, unexplained, np.inf)
        upcoming = [int(gains.argmax())] if gains.max() > 0 else []


def fit_terms(terms: list[Term], target: Floats) -> Fit | None:
    """Least trimmed squares, so that a few mistyped rows do not hide the formula."""
    matrix = np.column_stack([term.values for term in terms])
    known = ~np.isnan(matrix.sum(axis=1) + target)
    if known.sum() < max(FEWEST_ROWS, 5 * len(terms), len(target) / 10):
        return None
    matrix, target = matrix[known], target[known] - np.median(target[known])
    matrix = matrix - matrix.mean(axis=0)
    scales = np.maximum(np.abs(matrix).max(axis=0), 1e-300)
    design = np.column_stack([matrix / scales, np.ones(len(target))])
    spread = np.quantile(np.abs(target), 0.68)
    kept: Bools = np.ones(len(target), bool)
    for _ in range(4):
        solution = np.linalg.lstsq(design[kept], target[kept], rcond=None)[0]
        residuals = np.abs(target - design @ solution)
        kept = residuals <= np.quantile(residuals, TRIMMED_SHARE)
    if spread == 0:
        return None
    return Fit(terms, solution[:-1] / scales, residuals / spread)


def consensus(terms: list[Term], target: Floats, tolerance: float, seed: int) -> Floats:
    """The target where one weighted sum gives it, on as many rows as any does, and else NaN.

    This is RANSAC with all trials in one batch. `tolerance` is in units of the target's spread.
    """
    matrix = np.column_stack([*(term.values for term in terms), target])
    known = np.flatnonzero(~np.isnan(matrix.sum(axis=1)))
    found = np.full(len(target), np.nan)
    if len(known) < FEWEST_ROWS:
        return found
    matrix = matrix[known] - np.median(matrix[known], axis=0)
    matrix /= np.maximum(np.abs(matrix).max(axis=0), 1e-300)
    design, goal = np.column_stack([matrix[:, :-1], np.ones(len(known))]), matrix[:, -1]
    tolerance *= np.quantile(np.abs(goal), 0.68)
    picks = np.random.default_rng(seed).integers(len(known), size=(TRIALS, design.shape[1]))
    solutions = (np.linalg.pinv(design[picks]) @ goal[picks, None])[..., 0]
    tried = sample(len(known), TRIAL_ROWS, seed)
    votes = (np.abs(solutions @ design[tried].T - goal[tried]) <= tolerance).sum(axis=1)
    agreeing = known[np.abs(design @ solutions[votes.argmax()] - goal) <= tolerance]
    found[agreeing] = target[agreeing]
    return found


def backward_elimination(fit: Fit, target: Floats) -> Fit:
    """Drop the terms that the fit does not need: the best pair may be no part of the formula."""
    limit = 2 * np.median(fit.residuals) + 1e-9
    for term in list(fit.terms):
        others = [other for other in fit.terms if other is not term]
        smaller = fit_terms(others, target) if others else None
        if smaller is not None and np.median(smaller.residuals) <= limit:
            fit = smaller
    return fit
