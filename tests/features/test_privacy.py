"""No value that fewer than `features.min_count` rows hold can be read out of a model file."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tabverdict
from tabverdict.arrays import pooled_quantiles
from tabverdict.features.text import Terms
from tabverdict.runtime.feeds import blank_rows
from tabverdict.runtime.session import open_session
from tabverdict.runtime.words import Words
from tests.projects import workspace
from tests.stages import lay_table, roster, run_stages

ROWS = 1200


@pytest.mark.parametrize("min_count", [5, 40])
def test_a_file_holds_no_rare_level_word_or_number(min_count):
    rng, rare = np.random.default_rng(0), min_count - 1
    person = rng.permutation(ROWS) // rare
    code = rng.integers(0, 40, ROWS)
    table = pd.DataFrame(
        {
            "email": [f"someone{n}@example.org" for n in person],
            "note": [f"ring Surname{n} or Surname{n}" for n in person],
            "salary": rng.uniform(2e4, 9e4, ROWS)[person],
            "born": pd.to_datetime(rng.integers(10**8, 10**9, ROWS), unit="s"),
            "tariff": np.where(np.arange(ROWS) < 3, 17.123456789, code),
            "y": rng.random(ROWS) < 0.2 + 0.3 * (code % 2) + 0.3 * (person % 2),
        }
    )
    lay_table(table, declared={"note": {"type": "text"}})
    settings = {"features.min_count": min_count, "roster": roster("mlp"), "mlp.epochs": 1}
    run_stages(last="calibrate", settings=settings)

    numbers = [*table["salary"], *table["born"].astype("M8[s]").astype("int64"), 17.123456789]
    for name in ("gbt", "mlp"):
        content = workspace.model_file(name).read_bytes()
        assert b"ring" in content
        assert b"someone" not in content.lower() and b"surname" not in content.lower()
        for number in set(numbers):
            assert np.float64(number).tobytes() not in content
        written = {float(x) for x in re.findall(rb"(?<![\d.])\d{2,}(?:\.\d+)?", content)}
        assert not written.intersection(numbers)

    feeds = blank_rows(tabverdict.load(workspace.model_file("mlp")).card.columns, 3)
    feeds["categories"][:, 0] = ["someone1@example.org", "SOMEONE1@EXAMPLE.ORG", "new"]
    session = open_session(content, 1)
    assert session.run(["unknown"], feeds)[0][:, 0].tolist() == [False, False, True]


def test_a_quantile_is_a_common_value_or_a_mean_of_neighbours():
    values = np.array([np.nan, 0, 0, 0, 1, 4, 16])
    np.testing.assert_allclose(pooled_quantiles(values, [0, 0.5, 1], 3), [0, 5 / 3, 7])
    assert np.isnan(pooled_quantiles(values, 0.5, 7))


def test_a_word_pair_is_counted_by_its_rows_and_not_by_its_uses():
    words = Words.of(pa.array(["Ada Young"] * 5 + ["young ada, " * 9]))
    assert len(Terms.learn(words, 100, min_count=7).numbers) == 0
    terms = Terms.learn(words, 100, min_count=5)
    assert terms.pairs.tolist() == [terms.numbers["ada"] * terms.words + terms.numbers["young"]]
