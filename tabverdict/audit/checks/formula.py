"""The target is a sum, difference, product or ratio of a few columns.

A product is a sum of logarithms, so one search for a few linear terms finds all four.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from tabverdict import arrays
from tabverdict.arrays import Floats, Ints
from tabverdict.audit.binning import number_bins, strength
from tabverdict.audit.checks.stepwise import (
    FEWEST_ROWS,
    Fit,
    Term,
    backward_elimination,
    consensus,
    fit_terms,
    forward_selection,
)
from tabverdict.audit.findings import Finding, Severity, leak
from tabverdict.audit.sample import AuditSample, SampledColumn

MOST_ROWS = 3_000
MOST_COLUMNS = 1_200
MOST_MULTIPLIED, MOST_BESIDE_PRODUCTS = 10, 100
# Residuals, in units of the target's spread. Whole coefficients are evidence in themselves.
EXACT, NEARLY_EXACT, CLOSE = 0.002, 0.02, 0.1
BLOCKING_SHARE, WARNING_SHARE = 0.9, 0.6
PARTIAL_SHARE, MOST_PARTIAL_TERMS = 0.25, 4
DECIDES_CLASS, RELATED_COLUMNS = 0.95, 0.7


def target_is_formula(sample: AuditSample) -> Iterator[Finding]:
    numeric = [s for s in sample.features if s.is_numeric and len(s.level_sizes) > 1]
    numeric = sorted(numeric, key=lambda column: -column.strength.explained)[:MOST_COLUMNS]
    if numeric:
        search = _formulas if sample.is_regression else _thresholds
        found = list(search(sample, numeric))
        yield from sorted(found, key=lambda finding: finding.severity != "block")[:1]


def _formulas(sample: AuditSample, numeric: list[SampledColumn]) -> Iterator[Finding]:
    rows = _varied_rows(sample.target)
    rows = rows[arrays.sample(len(rows), MOST_ROWS, sample.seed)]
    plain, target = _terms(numeric, rows, product=False), sample.target[rows]
    # A price times a quantity, plus a fee, is neither a sum nor a product of columns.
    mixed = [
        Term(a.columns + b.columns, f"{a.text} * {b.text}", a.values * b.values)
        for a, b in combinations(plain[:MOST_MULTIPLIED], 2)
    ]
    searches = (
        (False, plain, target),
        (True, _terms(numeric, rows, product=True), _logarithm(target)),
        (False, _usable([*plain[:MOST_BESIDE_PRODUCTS], *mixed]), target),
    )
    for product, terms, target in searches:
        for chosen in forward_selection(terms, target):
            fit = fit_terms([terms[i] for i in chosen], target)
            if fit is None or _severity(fit) is None:
                continue
            fit = backward_elimination(fit, target)
            if (graded := _severity(fit)) is None:
                continue
            severity, evidence = graded
            if any(sample.is_lagged_target(each) for term in fit.terms for each in term.columns):
                severity = "warn"
            formula = _formula(fit, product)
            yield _finding(severity, fit.terms, f"The target follows {formula} {evidence}.")
            if severity == "block":
                return
    for product, terms, target in searches:
        yield from _partial_formulas(terms, target, product, sample.seed)


def _partial_formulas(
    terms: list[Term], target: Floats, product: bool, seed: int
) -> Iterator[Finding]:
    """A cap or a special rate can break a formula on too many rows for a trimmed fit."""
    for chosen in forward_selection(terms, target, MOST_PARTIAL_TERMS):
        used = [terms[i] for i in chosen]
        agreeing = consensus(used, target, EXACT, seed)
        values = agreeing[~np.isnan(agreeing)]
        share = len(values) / len(target)
        # Small whole numbers often agree by chance.
        if share < PARTIAL_SHARE or len(np.unique(values)) < FEWEST_ROWS:
            continue
        if fit := fit_terms(used, agreeing):
            fit = backward_elimination(fit, agreeing)
            message = f"The target follows {_formula(fit, product)} on {share:.0%} of the rows."
            yield _finding("warn", fit.terms, message)


def _thresholds(sample: AuditSample, numeric: list[SampledColumn]) -> Iterator[Finding]:
    """A class that is a threshold on a formula, as lateness is on the difference of two times."""
    rows = arrays.sample(len(sample.target), MOST_ROWS, sample.seed)
    responses = sample.responses[:, rows]
    numeric = [column for column in numeric if column.strength.explained < DECIDES_CLASS - 0.1]
    for product, signs in ((False, "+-"), (True, "*/")):
        terms = _terms(numeric, rows, product)
        pairs = {
            tuple(c) for o in responses[:3] for c in forward_selection(terms, o, 2) if len(c) == 2
        }
        for first, second in ((terms[i], terms[j]) for i, j in sorted(pairs)):
            known = ~np.isnan(first.values + second.values)
            if known.sum() < max(FEWEST_ROWS, len(rows) / 2):
                continue
            a, b, seen = first.values[known], second.values[known], responses[:, known]
            for sign, combined in zip(signs, (a + b, a - b), strict=True):
                explained = strength(
                    number_bins(combined, seen), seen, sample.folds[rows][known]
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
    names = list(dict.fromkeys(column.name for term in terms for column in term.columns))
    return leak("target_is_formula", severity, message, *names)


def _logarithm(values: Floats) -> Floats:
    return np.log(np.where(values == 0, np.nan, np.abs(values)))


def _terms(numeric: list[SampledColumn], rows: Ints, product: bool) -> list[Term]:
    terms = []
    for column in numeric:
        name, values = repr(column.name), column.numbers[rows]
        variants = {name: values}
        if product and not column.is_whole and not np.any((values < 0) | (values > 1)):
            # Discounts and taxes are rates.
            variants |= {f"(1 - {name})": 1 - values, f"(1 + {name})": 1 + values}
        for text, variant in variants.items():
            terms.append(Term((column,), text, _logarithm(variant) if product else variant))
    return _usable(terms)


def _usable(terms: list[Term]) -> list[Term]:
    knowns = (term.values[~np.isnan(term.values)] for term in terms)
    return [
        term
        for term, known in zip(terms, knowns, strict=True)
        if len(known) >= FEWEST_ROWS and 0 < np.ptp(known) < np.inf
    ]


def _varied_rows(target: Floats) -> Ints:
    """Rows of which no value has over about a third, since a constant would fit those exactly."""
    _, codes, counts = np.unique(target, return_inverse=True, return_counts=True)
    if len(counts) < 3:
        return codes[:0]
    by_value = np.argsort(codes, kind="stable")
    places = np.arange(len(target)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.sort(by_value[places < np.sort(counts)[-3]])


def _severity(fit: Fit) -> tuple[Severity, str] | None:
    whole = len(fit.terms) > 1 and np.allclose(np.abs(fit.coefficients), 1, atol=0.02)
    exact = float(np.mean(fit.residuals <= (NEARLY_EXACT if whole else EXACT)))
    if exact >= WARNING_SHARE:
        evidence = f"all but exactly on {exact:.0%} of the rows that have these values"
        return "block" if exact >= BLOCKING_SHARE else "warn", evidence
    if whole and np.mean(fit.residuals <= CLOSE) >= BLOCKING_SHARE:
        return "warn", f"to within {np.quantile(fit.residuals, BLOCKING_SHARE):.0%} of its spread"
    return None


def _formula(fit: Fit, product: bool) -> str:
    text = ""
    for coefficient, term in sorted(
        zip(fit.coefficients, fit.terms, strict=True), key=lambda pair: pair[0] < 0
    ):
        size = f"{abs(coefficient):.3g}"
        if product:
            operator, scaled = "*" if coefficient > 0 else "/", f"{term.text}^{size}"
        else:
            operator, scaled = "+" if coefficient > 0 else "-", f"{size} * {term.text}"
        text += f" {operator} {term.text if size == '1' else scaled}"
    return text.removeprefix(" + ").removeprefix(" * ").strip()
