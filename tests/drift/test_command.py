import json

import numpy as np
import pyarrow as pa
import pytest

from tabverdict.cli import main
from tabverdict.drift.sampling import Reservoir
from tests.browser import needs_browser, open_page
from tests.toy_models import make_frame, write_model


@pytest.fixture
def drift(tmp_path, monkeypatch):
    """Run the command on a frame, and give its exit code and JSON."""
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "model.onnx")

    def run(frame, name="new.csv", *options):
        frame.to_parquet(name) if name.endswith(".parquet") else frame.to_csv(name, index=False)
        code = main(["drift", "model.onnx", name, "--json", "d.json", "--html", "d.html", *options])
        return code, json.loads((tmp_path / "d.json").read_text()) if code < 2 else None

    return run


def test_quiet_rows_exit_with_zero_and_read_alike_from_csv_and_parquet(drift, capsys):
    frame = make_frame(500, seed=1)
    (code, from_csv), (_, from_parquet) = drift(frame), drift(frame, "new.parquet")
    assert (code, from_csv["action"]) == (0, None)
    assert from_csv["columns"] == from_parquet["columns"]
    assert from_csv["performance"]["metrics"]["roc_auc"]["now"] > 0.65
    assert capsys.readouterr().out.startswith("No drift: 500 rows")


def test_a_renamed_column_is_a_schema_change(drift, capsys):
    code, report = drift(make_frame(500, seed=1).rename(columns={"age": "age_years"}))
    assert (code, report["action"]) == (1, "mend the feed")
    assert [alert["code"] for alert in report["alerts"]] == ["absent"]
    assert "no column 'age'. Did you mean 'age_years'?" in capsys.readouterr().out


def test_a_changed_type_is_an_alert_whose_text_stays_text_on_the_page(drift, tmp_path):
    code, report = drift(make_frame(500, seed=1).assign(bonus="<script>x</script>"))
    assert code == 1
    assert [(x["code"], x["column"]) for x in report["alerts"]] == [("unreadable", "bonus")]
    page = (tmp_path / "d.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>x" not in page


@needs_browser
def test_each_alert_has_a_chart_and_the_page_fits_a_phone_and_paper(drift, tmp_path):
    frame = make_frame(2_000, seed=1).replace({"plan": {"basic": "b" * 80}})
    frame = frame.assign(amount=frame["amount"] * 1e6, age=np.nan, bonus="none at all")
    _, report = drift(frame.drop(columns="note"))
    assert len({alert["code"] for alert in report["alerts"]}) == 8
    with open_page(tmp_path / "d.html") as page:
        assert page.faults(390) == page.faults(1200) == page.faults_in_print() == []
        longest_bars = page.evaluate(
            """[...document.querySelectorAll("figure")].map(figure =>
                 Math.max(...[...figure.querySelectorAll("i")].map(bar => bar.offsetWidth)))"""
        )
    assert len(longest_bars) == len(report["alerts"])
    assert min(longest_bars) > 50


def test_only_rows_with_a_label_count_towards_performance(drift):
    frame = make_frame(500, seed=1)
    assert drift(frame.drop(columns="y"))[1]["performance"] is None
    assert drift(frame.assign(y=None))[1]["performance"] is None
    code, report = drift(frame.assign(y=frame["y"].where(frame.index < 100)))
    assert (code, report["performance"]["rows"]) == (0, 100)


def test_one_row_gives_a_report_and_no_alert(drift):
    code, report = drift(make_frame(1, seed=1))
    assert (code, report["rows"]) == (0, 1)


def test_bad_input_exits_with_two_and_writes_nothing(drift, tmp_path, capsys):
    frame = make_frame(5, seed=1)
    assert drift(frame[:0], "empty.parquet")[0] == 2
    assert drift(frame.add_prefix("other_"), "other.parquet")[0] == 2
    assert drift(frame, "new.csv", "--json", "new.csv")[0] == 2
    errors = capsys.readouterr().err
    assert all(words in errors for words in ("no rows", "no column 'amount'", "overwritten"))
    assert not list(tmp_path.glob("d.*"))


def test_a_long_table_is_sampled_evenly_from_start_to_end():
    reservoir = Reservoir(2_000)
    for rows in np.split(np.arange(1_000_000), 100):
        reservoir.add(pa.table({"row": rows}))
    kept = reservoir.table()["row"].to_numpy()
    assert len(set(kept)) == 2_000
    np.testing.assert_allclose(np.bincount(kept // 250_000), 500, atol=70)
