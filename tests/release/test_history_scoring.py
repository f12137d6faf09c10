import numpy as np
import pandas as pd
import pytest

from tabverdict.errors import InputError
from tabverdict.io.parquet import read_table
from tabverdict.release import scoring
from tests.projects import workspace
from tests.stages import lay_table, roster, run_stages

HISTORY = {"latest": {"stat": "last"}, "lead": {"stat": "lead"}}


@pytest.mark.parametrize("own_test_table", [False, True])
def test_test_rows_are_scored_at_leads_up_to_the_horizon(
    release_stages, monkeypatch, own_test_table
):
    table = pd.DataFrame([(t, s) for t in range(80) for s in "abcd"], columns=["t", "shop"])
    walks = np.random.default_rng(0).normal(size=(80, 4)).cumsum(axis=0)
    table["y"] = walks.ravel()
    files = {"table": "table.parquet", "test": "test.parquet" if own_test_table else None}
    given = table[table.t < 64] if own_test_table else table
    lay_table(
        given, "regression", time="t", series=["shop"], horizon=3, history=HISTORY, files=files
    )
    table[table.t >= 66].to_parquet(workspace.data / "test.parquet")
    params = run_stages(last="evaluate", settings={"roster": roster("forest"), "split.gap": 2})

    scored, predict = [], scoring._predict
    monkeypatch.setattr(scoring, "_predict", lambda m, x: scored.append(x) or predict(m, x))
    release_stages(params)
    rows = scored[0].to_pandas()
    times = read_table(workspace.work.test)["t"].to_numpy().astype(int)
    later = times >= 70
    assert set(rows.lead[later]) == {1, 2, 3}
    assert rows.lead[0] == (3 if own_test_table else 1)
    known = (times - rows.lead - 2).astype(int)
    shops = np.arange(len(rows)) % 4
    assert rows.latest[later].to_numpy() == pytest.approx(walks[known, shops][later])


def test_an_own_test_table_must_hold_what_the_history_reads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(np.arange(120.0).reshape(40, 3), columns=["t", "visits", "y"])
    files = {"table": "table.parquet", "test": "test.parquet"}
    history = {"latest": {"stat": "last", "of": "visits"}}
    declared = {"visits": {"available": False}}
    lay_table(table, "regression", declared, time="t", history=history, files=files)
    table.drop(columns="visits").to_parquet(workspace.data / "test.parquet")
    with pytest.raises(InputError, match=r"(?s)test\.parquet.*visits"):
        run_stages(last="validate")
