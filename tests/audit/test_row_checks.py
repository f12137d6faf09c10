import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from tests.audit.projects import honest, run_audit


def found(result, code):
    return [each for each in result.findings if each.code == code]


def smote(rng, rows, count):
    neighbours = NearestNeighbors().fit(rows).kneighbors(return_distance=False)
    start = rng.integers(len(rows), size=count)
    end = neighbours[start, rng.integers(5, size=count)]
    return rows[start] + rng.random((count, 1)) * (rows[end] - rows[start])


def table_of(real, made, rare):
    """The first `rare` real rows, and all that were made, are of class 1."""
    y = np.concatenate([np.arange(len(real)) < rare, np.ones(len(made))])
    return {f"x{i}": x for i, x in enumerate(np.vstack([real, made]).T)} | {"y": y}


@pytest.mark.parametrize(
    ("columns", "rare", "made", "digits"),
    [(12, 40, 1400, 12), (30, 500, 500, 4), (3, 150, 1200, 6), (6, 200, 1100, 2)],
)
def test_interpolated_rows_block(rng, columns, rare, made, digits):
    real = rng.lognormal(size=(1500, columns)) * np.geomspace(1, 1000, columns)
    table = table_of(real.round(digits), smote(rng, real[:rare], made).round(digits), rare)
    table["row"] = np.arange(1500 + made)
    (finding,) = found(run_audit(table), "oversampled_rows")
    assert finding.severity == "block"
    assert "rows with y = 1 lie on the line" in finding.message


def test_interpolated_rows_of_a_regression_table_block_unless_waived(rng):
    real = rng.normal(size=(1500, 7))
    rows = np.vstack([real, smote(rng, real[real[:, 0] > 1.3], 900)])
    table = dict(zip("yabcdef", rows.T, strict=True))
    assert [each.code for each in run_audit(table, task="regression").blocking] == [
        "oversampled_rows"
    ]
    waived = {"y": {"waive": {"oversampled_rows": "A designed experiment."}}}
    assert not run_audit(table, task="regression", declared=waived).blocking


def test_noisy_copies_warn(rng):
    real = rng.normal(size=(1500, 8))
    made = real[rng.integers(100, size=1300)] + 0.05 * rng.normal(size=(1300, 8))
    (finding,) = found(run_audit(table_of(real, made, 100)), "oversampled_rows")
    assert finding.severity == "warn"


def _linked(rng):
    a, b = rng.lognormal(size=(2, 3000))
    return np.column_stack([a, 1.8 * a + 32, a + b, b * (np.arange(3000) >= 600)])


def _repayments(rng):
    return np.vstack(
        [rng.normal(size=4) + np.outer(range(12), rng.normal(size=4)) for _ in range(250)]
    )


HONEST = {
    "grid": lambda rng: rng.integers(0, 25, (3000, 3)) / 7,
    "grid for one class": lambda rng: np.vstack(
        [rng.integers(0, 9, (600, 4)), rng.uniform(0, 9, (2400, 4))]
    ),
    "counts": lambda rng: rng.geometric(0.15, (3000, 8)),
    "three columns": lambda rng: rng.lognormal(size=(3000, 3)),
    "tight class": lambda rng: (
        rng.normal(size=(3000, 5)) * np.where(np.arange(3000) < 600, 1e-3, 1)[:, None]
    ),
    "linked columns": _linked,
    "straight histories": _repayments,
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_patterns_are_no_oversampling(rng, name):
    rows = HONEST[name](rng)
    assert not found(run_audit(table_of(rows, rows[:0], 600)), "oversampled_rows")


@pytest.mark.parametrize("wild", [[99_999] * 12, [-1e12], [5e4, 7e4, 2e6]])
def test_a_few_wild_targets_are_named(rng, wild):
    table = honest(rng, "regression")
    table["y"][: len(wild)] = wild
    result = run_audit(table, task="regression", test=honest(rng, "regression", 200))
    (finding,) = found(result, "target_outliers")
    assert f"{wild[-1]:.0f}" in finding.message
    assert f"in {len(wild)} of 3,000" in finding.message


@pytest.mark.parametrize("share", [1, 0.01])
def test_a_long_tail_or_a_rare_claim_is_no_outlier(rng, share):
    table = honest(rng) | {"y": rng.lognormal(5, 1.2, 3000) * (rng.random(3000) < share)}
    assert not found(run_audit(table, task="regression"), "target_outliers")
