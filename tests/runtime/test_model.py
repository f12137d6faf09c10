import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tabverdict
from tabverdict.runtime.feeds import MAX_TEXT_LENGTH, pack
from tabverdict.runtime.rows import RowReader
from tabverdict.table.parsing.coerce import coerce_table, frame_table
from tabverdict.table.schema import Column, ReadOptions
from tests.toy_models import TARGETS, THRESHOLD, make_frame, write_model


@pytest.fixture(params=list(TARGETS))
def model(request, tmp_path):
    return tabverdict.load(write_model(tmp_path / "model.onnx", request.param, "trees"))


@pytest.fixture
def binary(tmp_path):
    return tabverdict.load(write_model(tmp_path / "model.onnx", "binary", "trees"))


def test_scores_ignore_column_order_extra_columns_and_the_index(model):
    frame = make_frame(50, seed=1)
    changed = frame.iloc[:, ::-1].assign(extra="x").set_axis([f"r{i % 7}" for i in range(50)])
    result = model.predict(changed)
    assert result.index.equals(changed.index)
    pd.testing.assert_frame_equal(result.reset_index(drop=True), model.predict(frame))


def test_a_dict_scores_as_its_row_of_a_frame(model):
    frame = make_frame(40, seed=1)
    one_by_one = [model.predict_one(row) for row in frame.to_dict("records")]
    pd.testing.assert_frame_equal(pd.DataFrame(one_by_one), model.predict(frame), rtol=1e-12)
    json.dumps(one_by_one, allow_nan=False)


def test_scores_ignore_batch_size_and_threads(tmp_path):
    path, frame = write_model(tmp_path / "model.onnx", "multiclass", "trees"), make_frame(3000, 1)
    whole = tabverdict.load(path, threads=2).predict(frame)
    serial = tabverdict.load(path, threads=1)
    parts = [serial.predict(frame[start:end]) for start, end in ((0, 1), (1, 130), (130, 3000))]
    pd.testing.assert_frame_equal(pd.concat(parts), whole, rtol=1e-12)


def test_every_row_gets_one_finite_answer_and_the_frame_is_unchanged(model):
    frame = make_frame(20, seed=1).astype(object)
    frame.iloc[3] = None
    frame.loc[5, ["plan", "amount"]] = ["never seen", 1e12]
    before = frame.copy()
    result = model.predict(frame)
    assert len(result) == 20
    assert np.isfinite(result.to_numpy(float)).all()
    pd.testing.assert_frame_equal(frame, before)


def test_no_rows_give_no_rows_with_the_same_columns(model):
    frame = make_frame(3, seed=1)
    pd.testing.assert_frame_equal(model.predict(frame[:0], 2), model.predict(frame, 2)[:0])


def test_a_fresh_process_reproduces_the_scores_without_training_libraries(binary, tmp_path):
    row = dict.fromkeys(binary.card.columns) | {"amount": 1.25, "plan": "pro"}
    script = (
        "import json, sys, tabverdict\n"
        "print(json.dumps(tabverdict.load('model.onnx').predict_one(json.loads(sys.argv[1]))))\n"
        "assert not {'lightgbm', 'torch', 'pandera', 'onnx', 'scipy'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, json.dumps(row)], cwd=tmp_path)
    assert json.loads(printed) == binary.predict_one(row)


def test_labels_keep_their_names_and_types(binary, tmp_path):
    frame = make_frame(200, seed=1)
    result = binary.predict(frame)
    assert list(result) == ["prediction", "probability_False", "probability_True"]
    assert result["prediction"].equals(result["probability_True"] >= THRESHOLD)

    result = tabverdict.load(write_model(tmp_path / "m.onnx", "multiclass")).predict(frame)
    likeliest = result.filter(like="probability").idxmax(axis=1).str.removeprefix("probability_")
    assert result["prediction"].equals(likeliest.astype(int))


def test_a_regression_prediction_lies_within_its_bounds(tmp_path):
    result = tabverdict.load(write_model(tmp_path / "m.onnx", "regression")).predict(
        make_frame(9, 1)
    )
    assert result["prediction"].between(result["prediction_low"], result["prediction_high"]).all()


def test_a_category_is_the_same_as_integer_float_or_text(binary):
    blank = dict.fromkeys(binary.card.columns)
    cells = [binary.rows.read(blank | {"plan": plan}) for plan in (7, 7.0, "7", " 7 ")]
    assert binary.rows.pack(cells)["categories"][:, 0].tolist() == ["7"] * 4


def test_keys_may_differ_in_letter_case(binary):
    (row,) = make_frame(1, seed=1).to_dict("records")
    shouted = {name.upper(): cell for name, cell in row.items()}
    assert binary.predict_one(shouted) == binary.predict_one(row)


def test_bad_rows_are_refused_by_column(binary):
    (row,) = make_frame(1, seed=1).to_dict("records")
    with pytest.raises(tabverdict.InputError, match=r"'amount'.*'lots'"):
        binary.predict_one(row | {"amount": "lots"})
    with pytest.raises(tabverdict.InputError, match="predict_one"):
        binary.predict(row)
    with pytest.raises(tabverdict.InputError, match="must be a dict"):
        binary.predict_one([row])
    del row["plan"]
    with pytest.raises(tabverdict.InputError, match="no column 'plan'"):
        binary.predict_one(row)


def test_rows_and_tables_pack_alike_with_long_text_and_a_date_in_parts():
    columns = {"note": Column(type="text"), "day": Column(type="time", parts=["y", "m", "d"])}
    row = {"note": "größe " * 1000, "y": 2024, "m": "March", "d": 5}
    reader = RowReader(columns, ReadOptions())
    typed = coerce_table(frame_table(pd.DataFrame([row]), columns), columns, ReadOptions(), "frame")
    for feeds in (reader.pack_one(reader.read(row)), pack(typed, columns)):
        assert feeds["texts"].tolist() == [[row["note"][:MAX_TEXT_LENGTH]]]
        assert feeds["numbers"].tolist() == [[pd.Timestamp("2024-03-05").timestamp()]]
