"""The target is a sum, difference, product or ratio of a few columns.

A product is a sum of logarithms, so one search for a few linear terms finds all four.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Bools, Floats, Ints, sample
from tabverdict.leakage.cells import number_cells, strength
from tabverdict.leakage.findings import Finding, Severity, leak_remedy
from tabverdict.leakage.study import Study, Subject

MOST_ROWS = 3_000
MOST_COLUMNS = 1_200
MOST_TERMS = 8
FEWEST_ROWS = 30
FEWEST_VALUES = 8
TRIMMED_SHARE = 0.7
# Residuals, in units of the target's spread. Whole coefficients are evidence in themselves.
EXACT, NEARLY_EXACT, CLOSE = 0.002, 0.02, 0.1
BLOCKING_SHARE, WARNING_SHARE = 0.9, 0.6
DECIDES_CLASS, RELATED_COLUMNS = 0.95, 0.7


@dataclass(frozen=True)
class Term:
    subject: Subject
    text: str
    values: Floats


@dataclass(frozen=True)
class Fit:
    terms: list[Term]
    coefficients: Floats
    residuals: Floats
    """Absolute, in units of the target's spread, on the rows that have every term."""


def target_is_formula(study: Study) -> Iterator[Finding]:
    numeric = [s for s in study.features if s.is_numeric and len(s.level_sizes) > 1]
    numeric = sorted(numeric, key=lambda subject: -subject.strength.explained)[:MOST_COLUMNS]
    if numeric:
        search = _formulas if study.schema.task.kind == "regression" else _thresholds
        found = list(search(study, numeric))
        yield from sorted(found, key=lambda finding: finding.severity != "block")[:1]


def _formulas(study: Study, numeric: list[Subject]) -> Iterator[Finding]:
    values, counts = np.unique(study.target, return_counts=True)
    if len(values) < FEWEST_VALUES:
        return
    # Where most targets are one value, a constant would fit "exactly".
    rows = np.flatnonzero(study.target != values[counts.argmax()])
    rows = rows[sample(len(rows), MOST_ROWS, study.seed)]
    for product in (False, True):
        target = _logarithm(study.target[rows]) if product else study.target[rows]
        terms = _terms(numeric, rows, product)
        for chosen in _growing_sets(terms, target):
            fit = _fit([terms[i] for i in chosen], target)
            if fit is None or _judge(fit) is None:
                continue
            fit = _without_idle_terms(fit, target)
            if (judged := _judge(fit)) is None:
                continue
            severity, evidence = judged
            if any(study.is_lagged_target(term.subject) for term in fit.terms):
                severity = "warn"
            formula = _formula(fit, product)
            yield _finding(severity, fit.terms, f"The target follows {formula} {evidence}.")
            if severity == "block":
                return


def _thresholds(study: Study, numeric: list[Subject]) -> Iterator[Finding]:
    """A class that is a cut through a formula, as lateness is through two clock times."""
    rows = sample(len(study.target), MOST_ROWS, study.seed)
    outcomes = study.outcomes[:, rows]
    numeric = [subject for subject in numeric if subject.strength.explained < DECIDES_CLASS - 0.1]
    for product, signs in ((False, "+-"), (True, "*/")):
        terms = _terms(numeric, rows, product)
        pairs = {tuple(c) for o in outcomes[:3] for c in _growing_sets(terms, o, 2) if len(c) == 2}
        for first, second in ((terms[i], terms[j]) for i, j in sorted(pairs)):
            known = ~np.isnan(first.values + second.values)
            if known.sum() < max(FEWEST_ROWS, len(rows) / 2):
                continue
            a, b, seen = first.values[known], second.values[known], outcomes[:, known]
            for sign, combined in zip(signs, (a + b, a - b), strict=True):
                explained = strength(
                    number_cells(combined, seen), seen, study.folds[rows][known]
                ).explained
                if explained >= DECIDES_CLASS:
                    # An actual beside a planned value is how such a label is usually made.
                    related = a.std() * b.std() > 0 and np.corrcoef(a, b)[0, 1] > RELATED_COLUMNS
                    yield _finding(
                        "block" if related and sign in "-/" else "warn",
                        [first, second],
                        f"{first.text} {sign} {second.text} explains {explained:.1%} of the "
                        "target's variation, though neither column does alone.",
                    )


def _finding(severity: Severity, terms: list[Term], message: str) -> Finding:
    names = list(dict.fromkeys(term.subject.name for term in terms))
    return Finding(
        code="target_is_formula",
        severity=severity,
        columns=names,
        message=message,
        remedy=leak_remedy("target_is_formula", *names),
    )


def _logarithm(values: Floats) -> Floats:
    return np.log(np.where(values == 0, np.nan, np.abs(values)))


def _terms(numeric: list[Subject], rows: Ints, product: bool) -> list[Term]:
    terms = []
    for subject in numeric:
        name, values = repr(subject.name), subject.numbers[rows]
        variants = {name: values}
        if product and not subject.is_whole and not np.any((values < 0) | (values > 1)):
            # Discounts and taxes are rates.
            variants |= {f"(1 - {name})": 1 - values, f"(1 + {name})": 1 + values}
        for text, variant in variants.items():
            term = Term(subject, text, _logarithm(variant) if product else variant)
            known = term.values[~np.isnan(term.values)]
            if len(known) >= FEWEST_ROWS and np.ptp(known) > 0:
                terms.append(term)
    return terms


def _growing_sets(terms: list[Term], target: Floats, most: int = MOST_TERMS) -> Iterator[list[int]]:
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


def _fit(terms: list[Term], target: Floats) -> Fit | None:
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
    if spread == 0 or len(np.unique(target[kept])) < FEWEST_VALUES / 2:
        return None
    return Fit(terms, solution[:-1] / scales, residuals / spread)


def _judge(fit: Fit) -> tuple[Severity, str] | None:
    whole = len(fit.terms) > 1 and np.allclose(np.abs(fit.coefficients), 1, atol=0.02)
    exact = float(np.mean(fit.residuals <= (NEARLY_EXACT if whole else EXACT)))
    if exact >= WARNING_SHARE:
        evidence = f"all but exactly on {exact:.0%} of the rows that have these values"
        return "block" if exact >= BLOCKING_SHARE else "warn", evidence
    if whole and np.mean(fit.residuals <= CLOSE) >= BLOCKING_SHARE:
        return "warn", f"to within {np.quantile(fit.residuals, BLOCKING_SHARE):.0%} of its spread"
    return None


def _without_idle_terms(fit: Fit, target: Floats) -> Fit:
    """The best pair need not be part of the formula that the further terms complete."""
    limit = 2 * np.quantile(fit.residuals, WARNING_SHARE) + 1e-9
    for term in list(fit.terms):
        others = [other for other in fit.terms if other is not term]
        smaller = _fit(others, target) if others else None
        if smaller is not None and np.quantile(smaller.residuals, WARNING_SHARE) <= limit:
            fit = smaller
    return fit


def _formula(fit: Fit, product: bool) -> str:
    text = ""
    for coefficient, term in sorted(
        zip(fit.coefficients, fit.terms, strict=True), key=lambda pair: pair[0] < 0
    ):
        size = f"{abs(coefficient):.3g}"
        if product:
            text += f" {'*' if coefficient > 0 else '/'} {term.text}" + f"^{size}" * (size != "1")
        else:
            text += (
                f" {'+' if coefficient > 0 else '-'} " + f"{size} * " * (size != "1") + term.text
            )
    return text.removeprefix(" + ").removeprefix(" * ").strip()
