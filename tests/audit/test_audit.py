import numpy as np
import pyarrow as pa
import pytest

from tabverdict.audit import sample
from tabverdict.audit.findings import Audit
from tabverdict.errors import InputError
from tabverdict.io.parquet import read_table, write_table
from tabverdict.project.params import default_params
from tests.audit.projects import cleared, honest, run_audit, run_split, verdicts
from tests.projects import workspace
from tests.stages import run_script


@pytest.fixture
def leaky(rng):
    table = honest(rng)
    return table | {"status": np.where(table["y"] == 1, "gone", "here")}


def test_a_block_stops_the_stage_and_leaves_the_findings(leaky):
    run_split(leaky)
    with pytest.raises(InputError, match=r"(?s)column_gives_target.*'status'.*available: false"):
        run_script("audit", default_params())
    assert Audit.load(workspace.audit).blocking[0].columns == ["status"]
    assert not workspace.work.cleared_columns.exists()


def test_an_unavailable_column_is_withheld(leaky):
    result = run_audit(leaky, declared={"status": {"available": False}})
    assert (result.findings, result.withheld) == ([], ["status"])
    assert cleared() == ["x", "z", "colour"]


def test_one_waiver_settles_a_column_and_its_reason_is_kept(leaky):
    result = run_audit(leaky, declared={"status": {"waive": {"column_gives_target": "Set first."}}})
    assert [(each.severity, each.waiver) for each in result.findings] == [("info", "Set first.")]
    assert "status" in cleared()


def test_neither_a_review_nor_another_codes_waiver_lifts_a_block(leaky):
    declared = {"status": {"available": True, "waive": {"feature_shift": "Seasonal."}}}
    assert run_audit(leaky, declared=declared).blocking


def test_a_misspelt_waiver_is_refused(leaky):
    run_split(leaky, declared={"status": {"waive": {"column_give_target": "Set first."}}})
    with pytest.raises(InputError, match="Did you mean 'column_gives_target'"):
        run_script("audit", default_params())


def test_unreviewed_columns_are_listed_strongest_first(rng):
    table = honest(rng) | {"noise": rng.normal(size=3000)}
    result = run_audit(table, declared={"colour": {"available": True}})
    assert [entry.column for entry in result.unreviewed] == ["x", "z", "noise"]


def test_test_labels_change_nothing(rng):
    table, test = honest(rng), honest(rng, rows=500)
    assert run_audit(table, test=test) == run_audit(table, test=test | {"y": 1 - test["y"]})


def test_a_large_table_is_sampled_and_the_record_says_so(leaky, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 1)
    result = run_audit(leaky)
    assert "a random 2,000 of the 2,400" in result.sample
    assert verdicts(result, "status") == {"column_gives_target": "block"}


def test_many_warnings_of_one_kind_are_condensed(rng):
    y = rng.normal(size=2000)
    table = {f"c{i}": y + 0.3 * rng.normal(size=2000) for i in range(30)}
    findings = run_audit(table | {"y": y}, task="regression").findings
    assert len(findings) == 9
    assert {name for finding in findings for name in finding.columns} == set(table)


def test_vectors_empty_text_and_awkward_names_are_audited(rng):
    table = honest(rng, rows=300) | {
        "a.b": rng.random(300),
        "a": np.full(300, ""),
        "v": np.ones(300),
    }
    run_split(table, declared={"a": {"type": "text"}, "v": {"type": "vector", "size": 2}})
    vectors = np.where(np.repeat(table["y"], 2) == 1, np.nan, rng.normal(size=600))
    vectors = pa.FixedSizeListArray.from_arrays(vectors.astype(np.float32), 2)
    typed = read_table(workspace.work.valid_table)
    write_table(workspace.work.valid_table, typed.drop_columns("v").append_column("v", vectors))
    run_script("split", default_params())
    with pytest.raises(InputError, match="whether 'v' is missing"):
        run_script("audit", default_params())
