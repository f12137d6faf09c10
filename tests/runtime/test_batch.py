import csv
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

import tabverdict
from tabverdict.errors import InputError
from tabverdict.runtime.batch import predict_file
from tabverdict.table.load import open_table, raw_batches, read_batches
from tabverdict.table.overrides import read_options
from tabverdict.table.schema import ColumnSpec, ReadOptions
from tests.projects import run
from tests.table.reading import proposal_for, write_columns
from tests.toy_models import make_frame, write_model

SCORE = "probability_True"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model") / "model.onnx", "binary", "trees")


@pytest.fixture
def frame():
    rows = make_frame(40, seed=5).drop(columns="y")
    return rows.assign(embedding=rows["embedding"].map(np.ndarray.tolist))


@pytest.fixture
def score(model, tmp_path):
    def score_rows(rows, out="out.parquet", **options):
        """`rows` is a path, or a frame to save as CSV."""
        if isinstance(rows, pd.DataFrame):
            rows.to_csv(tmp_path / "rows.csv", index=False)
            rows = tmp_path / "rows.csv"
        predict_file(model, rows, tmp_path / out, **options)
        if out.endswith(".csv"):
            return list(csv.reader((tmp_path / out).open(newline="", encoding="utf-8")))
        return pd.read_parquet(tmp_path / out)

    return score_rows


def test_scores_do_not_depend_on_format_column_order_or_batch(model, frame, score, tmp_path):
    expected = tabverdict.load(model).predict(frame)
    shuffled = frame[frame.columns[::-1]].assign(extra="x").rename(columns=str.upper)
    shuffled.to_parquet(tmp_path / "rows.parquet")
    shuffled.to_json(tmp_path / "rows.jsonl", orient="records", lines=True, date_format="iso")
    shuffled.to_csv(tmp_path / "rows.tsv.gz", sep="\t")
    for rows in (frame, *(tmp_path / f"rows.{end}" for end in ("parquet", "jsonl", "tsv.gz"))):
        pd.testing.assert_frame_equal(score(rows), expected)
    for row in range(3):
        assert score(frame[row : row + 1])[SCORE].item() == expected[SCORE][row]
    assert [float(row[2]) for row in score(frame, "out.csv")[1:]] == expected[SCORE].tolist()


def test_a_long_file_comes_out_whole_and_in_order(frame, score):
    rows = frame.astype(str).iloc[np.arange(140_000) % 40]
    ids = [f"{number:07}" for number in range(len(rows))]
    result = score(rows.assign(id=ids), keep=["id"])
    assert result["id"].tolist() == ids
    assert np.array_equal(result[SCORE], np.tile(score(frame)[SCORE], 3_500))


def test_new_categories_large_numbers_and_missing_rows_are_scored(frame, score):
    rows = frame[:4].astype(object)
    rows.loc[0, ["plan", "amount"]] = "platinum", 1e300
    rows.loc[1] = None
    result = score(rows)
    assert len(result) == 4
    assert result[SCORE].between(0, 1).all()
    assert result[SCORE][2:].tolist() == score(frame)[SCORE][2:4].tolist()
    assert score(rows[1:2])[SCORE].item() == result[SCORE][1]


def test_empty_lines_get_no_prediction_and_a_last_row_of_missing_values_does(
    frame, score, tmp_path
):
    lines = frame.to_csv(index=False).splitlines()
    (tmp_path / "padded.csv").write_text("\n".join([*lines[:5], "", *lines[5:], "," * 8, ""]))
    expected = score(frame.astype(object).reindex(range(41)))
    pd.testing.assert_frame_equal(score(tmp_path / "padded.csv"), expected)
    assert len(expected) == 41


def test_a_header_alone_gives_a_header_alone(frame, score):
    assert score(frame[:0], "out.csv", keep=["shop"]) == [
        ["shop", "prediction", "probability_False", SCORE]
    ]


def test_a_file_without_a_header_may_lack_the_target(frame, score, tmp_path):
    frame.to_csv(tmp_path / "bare.csv", index=False, header=False)
    names = "read.names=" + ",".join(["y", *frame.columns])
    pd.testing.assert_frame_equal(score(tmp_path / "bare.csv", settings=[names]), score(frame))


def test_an_ambiguous_date_needs_its_order(frame, score):
    row = frame[:1].assign(seen="01/02/2024")
    with pytest.raises(InputError, match=r"'seen'.*row 2.*read\.date_order"):
        score(row)
    result = score(row, settings=["read.date_order=dmy"], explain=9)
    pd.testing.assert_frame_equal(result, score(row.assign(seen="2024-02-01"), explain=9))
    assert "reason_9_effect" in result


def test_no_cell_decides_how_another_row_is_read(frame, score):
    rows = frame[:2].assign(seen=["01/02/2024", "01/13/2024"])
    with pytest.raises(InputError, match=r"1 cell \(row 2 .*either way round"):
        score(rows)
    with pytest.raises(InputError, match=r"1 cell \(row 3 .*read\.date_order is dmy"):
        score(rows, settings=["read.date_order=dmy"])
    with pytest.raises(InputError, match=r"1 cell \(row 3 .*read\.decimal is '\.'"):
        score(frame[:2].assign(amount=["1,200", "12,5"]), settings=["read.decimal=."])


def test_a_lone_point_means_thousands_only_if_training_or_a_setting_says_so(tmp_path):
    def read(trained, *settings):
        schema = proposal_for(write_columns(tmp_path, x=trained)).schema
        return schema.columns["x"].handler.reader(read_options(schema.read, settings))("1.125")

    with pytest.raises(ValueError, match="decimals or thousands"):
        read(["2,5", "1,43"])
    assert read(["2,5", "1,43"], "read.decimal=.") == 1.125
    assert read(["2,5", "1,43"], "read.decimal=,") == read(["2,5", "1.001,43"]) == 1125


def test_python_takes_the_settings_that_the_command_does(model, frame):
    written = frame[:1].assign(seen="01/02/2024", amount="1,5")
    expected = tabverdict.load(model).predict(written.assign(seen="2024-02-01", amount=1.5))
    with pytest.raises(InputError, match=r"read=\{'date_order': 'dmy'\} or .* to tabverdict\.load"):
        tabverdict.load(model).predict(written)
    loaded = tabverdict.load(model, read={"date_order": "dmy", "decimal": ","})
    pd.testing.assert_frame_equal(loaded.predict(written), expected)
    assert loaded.predict_one(written.iloc[0].to_dict())[SCORE] == expected[SCORE][0]


def test_a_hidden_sheet_is_scored_only_by_name(frame, score, tmp_path, capsys):
    with pd.ExcelWriter(path := tmp_path / "rows.xlsx", engine="openpyxl") as writer:
        frame.astype(str).assign(y=1).to_excel(writer, sheet_name="history", index=False)
        frame[:3].astype(str).to_excel(writer, sheet_name="new", index=False)
        writer.book["history"].sheet_state = "hidden"
    assert len(score(path)) == 3
    assert "from the sheet 'new'" in capsys.readouterr().err
    assert len(score(path, settings=["read.sheet=history"])) == 40


def test_a_formula_without_a_result_is_refused(frame, score, tmp_path):
    frame.astype(str).assign(age="=1+1").to_excel(tmp_path / "rows.xlsx", index=False)
    with pytest.raises(InputError, match="cell B2 has a formula with no stored result"):
        score(tmp_path / "rows.xlsx")


def test_a_cell_shown_as_a_percentage_reads_as_it_is_shown(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "rows.xlsx"
    for row in (["rate", "share"], [0.07, 0.07], [7, 0.07], ["7%", 0.07]):
        book.active.append(row)
    book.active["A2"].number_format = book.active["B2"].number_format = "0%"
    book.active["A3"].number_format = '0"%"'
    book.save(path)
    columns = {"rate": ColumnSpec(type="number", unit="%"), "share": ColumnSpec(type="number")}
    source = open_table(path, ReadOptions(), columns, "y", columns)
    (batch,) = read_batches(raw_batches(source, columns, path), columns, ReadOptions())
    assert batch.typed.to_pylist() == [{"rate": 7, "share": 0.07}] * 3


def test_a_late_unreadable_cell_leaves_the_old_output_alone(frame, score, tmp_path):
    rows = frame.astype(str).iloc[np.arange(100_000) % 40].reset_index(drop=True)
    rows.loc[99_990, "age"] = "old"
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(InputError, match=r"'age', 1 cell \(row 99992 'old'\): not a number"):
        score(rows, "out.csv")
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "rows.csv"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"keep": ["shops"]}, "no column 'shops'"),
        ({"keep": ["prediction"]}, "has a column of that name"),
        ({"out": "rows.csv"}, "would change the table"),
        ({"out": "out.xlsx"}, r"\.csv or \.parquet"),
        ({"settings": ["decimal=."]}, "Did you mean 'read.decimal'"),
        ({"explain": -1}, "0 or more"),
    ],
)
def test_bad_options_are_refused(frame, score, options, cause):
    with pytest.raises(InputError, match=cause):
        score(frame, **options)


def test_a_missing_column_is_named(frame, score):
    with pytest.raises(InputError, match=r"no column 'amount'\. Did you mean 'amounts'"):
        score(frame.rename(columns={"amount": "amounts"}))


def test_kept_text_never_becomes_a_formula(frame, score, tmp_path):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "-5", "007", "a=b"]
    rows = frame[: len(cells)].assign(**{"=name": cells})
    written = [row[0] for row in score(rows, "out.csv", keep=["=name"])]
    assert written == ["'=name", *(f"'{cell}" for cell in cells[:5]), *cells[5:]]
    assert score(rows, keep=["=name"])["=name"].tolist() == cells


def test_parquet_columns_are_kept_with_their_types(frame, score, tmp_path):
    frame.assign(id=np.arange(40) + 2**60).to_parquet(tmp_path / "rows.parquet")
    score(tmp_path / "rows.parquet", keep=["id", "seen"])
    given, kept = (pq.read_table(tmp_path / f"{name}.parquet") for name in ("rows", "out"))
    assert kept.select(["id", "seen"]).columns == given.select(["id", "seen"]).columns


def test_the_command_loads_no_training_library(model, frame, tmp_path):
    frame.to_csv(tmp_path / "rows.csv", index=False)
    command = ["-m", "tabverdict", "predict", model, "rows.csv", "-o", "out.csv"]
    log = run(sys.executable, "-v", *command, cwd=tmp_path).stderr
    assert "import 'onnxruntime'" in log
    for package in ("torch", "lightgbm", "dvc", "scipy", "pandera"):
        assert f"import '{package}'" not in log


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"plan": "tier 1"}, "never seen most values of 'plan'"), ({"age": None}, "'age' are empty")],
)
def test_a_column_unlike_training_gets_a_warning(model, frame, score, capsys, change, cause):
    score(frame)
    assert "Warning" not in capsys.readouterr().err
    score(frame.assign(**change))
    assert cause in capsys.readouterr().err
    with pytest.warns(UserWarning, match=cause):
        tabverdict.load(model).predict(frame.assign(**change))


def test_a_frame_given_as_one_row_is_pointed_to_predict(model, frame):
    with pytest.raises(InputError, match="call predict"):
        tabverdict.load(model).predict_one(frame[:1])
