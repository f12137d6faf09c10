import numpy as np
import pandas as pd
import pytest

from tabverdict.cli import main
from tabverdict.errors import InputError
from tabverdict.project.conclusions import conclusions
from tests.table.reading import proposal_for, validated, values, write_columns

ROWS = 240
RANDOM = np.random.default_rng(0)
MEASURES = RANDOM.normal(50, 10, ROWS).round(2).tolist()
WORDS = ["the", "parcel", "came", "late", "and", "wet", "but", "whole"]


def cycle(*cells):
    return [cells[row % len(cells)] for row in range(ROWS)]


def column_for(tmp_path, name, cells, *settings):
    path = write_columns(tmp_path, **{name: cells, "other": MEASURES})
    column = proposal_for(path, *settings).schema.columns[name]
    return column.model_dump(exclude_defaults=True)


NUMBER, CATEGORY = {"type": "number"}, {"type": "category"}
COLUMNS = {
    "measures": (MEASURES, NUMBER),
    "halves": (cycle(0.5, 0.5, ""), NUMBER),
    "constant": (cycle(1), NUMBER),
    "empty": (cycle(""), CATEGORY),
    "member": (cycle("True", "FALSE", ""), {"type": "boolean"}),
    "answer": (cycle("yes", "no"), CATEGORY),
    "children": (cycle(0, 1, 2, "3+"), CATEGORY),
    "diagnosis": ([*range(400, 400 + ROWS // 2 - 2), "V57", "E909"] * 2, CATEGORY),
    "area": (cycle("01234", "90210"), CATEGORY | {"digits": 5}),
    "shop_id": (cycle(*range(60)), CATEGORY),
    "account": (cycle(*(10**22 + n for n in range(60))), CATEGORY),
    "work": (cycle("state", "private", "?"), CATEGORY | {"missing": ["?"]}),
    "days": (cycle(*range(30), -999, -999), NUMBER | {"missing": ["-999"]}),
    "plan": (cycle(0, 19, 49, 99, 999), NUMBER),
    "refund": (cycle(0, -19, -49, -79, -999), NUMBER),
    "profit": (cycle("$(13.25)", "$-", *(f"${v}" for v in MEASURES)), NUMBER | {"unit": "$"}),
    "wait": (cycle("0 days 01:08:01", "2 days 00:00:09"), NUMBER | {"unit": "seconds"}),
    "clock": ([f"{n // 10}:{n % 60:02}:00" for n in range(ROWS)], NUMBER | {"unit": "seconds"}),
    "lap": (cycle("59:30", "1:02:03"), CATEGORY),
    "policy_no": (400_000 + np.arange(ROWS) * 997, CATEGORY | {"role": "id"}),
    "education_num": (cycle(*range(1, 17)), NUMBER),
    "postal": (cycle(83916, 20518, 36413), CATEGORY),
    "app": (cycle("3.10.12", "3.11.10", "2.7.18"), CATEGORY),
    "client": (cycle(*(f"1.{n // 15}.{n % 15 + 5}" for n in range(60))), CATEGORY),
    "os_version": (cycle("1.1", "1.10", "2.0"), CATEGORY),
    "sent": (cycle("31.01.24", "13.02.24"), {"type": "time"}),
    "ApprovalDate": (cycle(12797, 15339, 17770), NUMBER),
    "price": (cycle(199, 499, 799, 999), NUMBER),
    "age": (cycle(*range(20, 60), "unknown"), NUMBER | {"missing": ["unknown"]}),
    "rate": ([f"{value}%" for value in MEASURES], NUMBER | {"unit": "%"}),
    "seen": (cycle("2024-01-31T10:00:00+01:00", "2024-02-01", "NaT"), {"type": "time"}),
    "order_date": (cycle(20240131, 20240201), {"type": "time"}),
    "salary": (RANDOM.permutation(np.arange(30_000, 70_000))[:ROWS], NUMBER),
    "review": ([" ".join(RANDOM.choice(WORDS, 7)) for _ in range(ROWS)], {"type": "text"}),
    "payment": (cycle("bank transfer (automatic)", "mailed check"), CATEGORY),
    "embedding": ([[v, 1, 2] for v in MEASURES], {"type": "vector", "size": 3}),
    "instant": (RANDOM.permutation(ROWS) + 1, NUMBER | {"role": "id"}),
    "reference": ([f"C-{n * 7919}" for n in range(ROWS)], CATEGORY | {"role": "id"}),
    "visit_id": (np.arange(ROWS) * 7919, CATEGORY | {"role": "id"}),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_gets_the_type_that_its_cells_show(tmp_path, name):
    cells, expected = COLUMNS[name]
    assert column_for(tmp_path, name, cells) == expected


def test_long_ids_keep_every_digit(tmp_path):
    cells, _ = COLUMNS["account"]
    table = validated(write_columns(tmp_path, account=cells)).table
    assert table["account"].to_pylist() == list(map(str, cells))


def test_integer_codes_can_be_declared_categories(tmp_path):
    settings = "columns.job.code.type=category", "columns.job.code.encoding.embedding=4"
    column = column_for(tmp_path, "job.code", cycle(1, 2, 3), *settings)
    assert column == CATEGORY | {"encoding": {"embedding": 4}}


def test_an_id_that_repeats_is_a_feature_though_a_sample_hardly_shows_it(tmp_path):
    rows = 600_000
    shops = np.char.add("s", (RANDOM.permutation(rows) // 2).astype(str))
    frame = pd.DataFrame({f"x{i}": np.zeros(rows, np.int8) for i in range(18)})
    frame = frame.assign(shop=shops, y=(np.arange(rows) % 2).astype(np.int8))
    frame.loc[rows - 1, "y"] = 2
    frame.to_parquet(tmp_path / "table.parquet")
    proposal = proposal_for(tmp_path / "table.parquet")
    assert proposal.schema.columns["shop"].role == "feature"
    assert proposal.schema.target.labels == [0, 1, 2]
    assert proposal.rows == rows


def test_types_that_parquet_stores_are_kept(tmp_path):
    times = pd.date_range("2024-03-01", periods=ROWS, freq="h", tz="Europe/Berlin")
    vectors = list(RANDOM.normal(size=(ROWS, 4)).astype(np.float32))
    frame = pd.DataFrame({"at": times, "v": vectors, "y": MEASURES}, index=RANDOM.permutation(ROWS))
    frame.to_parquet(tmp_path / "table.parquet")
    columns = proposal_for(tmp_path / "table.parquet").schema.columns
    assert (list(columns), columns["at"].zone) == (["at", "v", "y"], "Europe/Berlin")
    assert np.array_equal(validated(tmp_path / "table.parquet").table["v"].to_pylist(), vectors)


def test_na_is_missing_in_categories_only_where_numbers_use_it_too(tmp_path):
    cells = {"plane": cycle("N14228", "NA"), "country": cycle("DE", "NA")}
    assert values(validated(write_columns(tmp_path, **cells)).table)["plane"][1] == "NA"
    table = values(validated(write_columns(tmp_path, **cells, delay=cycle(3, "NA"))).table)
    assert (table["plane"][1], table["country"][1]) == ("", "NA")


def test_one_telling_date_decides_the_order_for_the_whole_table(tmp_path):
    path = write_columns(tmp_path, day=[*cycle("01/02/2024")[1:], "13/02/2024"])
    assert proposal_for(path).schema.read.date_order == "dmy"
    assert validated(path).table["day"][0].as_py() == pd.Timestamp("2024-02-01").timestamp()


@pytest.mark.parametrize(
    ("cells", "cause", "setting", "first"),
    [
        (cycle("01/02/2024", "03/04/2024"), "read.date_order", "read.date_order=mdy", 1704153600),
        (cycle("1,234", "2,500"), "read.decimal", "read.decimal=,", 1.234),
        (["about 5", *MEASURES[1:]], "row 2 'about 5'", "columns.x.missing=about 5", None),
    ],
)
def test_what_is_ambiguous_names_the_setting_that_resolves_it(
    tmp_path, cells, cause, setting, first
):
    path = write_columns(tmp_path, x=cells)
    with pytest.raises(InputError, match=f"'x'.*{cause}"):
        proposal_for(path)
    assert values(validated(path, setting).table)["x"][0] == first


@pytest.mark.parametrize(
    "cells",
    [cycle("13/02/2024", "14/02/2024", "02/13/2024"), [str(v).replace(".", ",") for v in MEASURES]],
)
def test_a_table_is_never_read_by_two_conventions(tmp_path, cells):
    with pytest.raises(InputError, match=r"read\.(date_order|decimal)"):
        proposal_for(write_columns(tmp_path, x=cells, other=MEASURES))


def test_a_given_convention_wins_over_the_cells(tmp_path):
    path = write_columns(tmp_path, day=[*cycle("01/02/2024")[1:], "02/13/2024"])
    with pytest.raises(InputError, match=r"row 241 '02/13/2024'.*read\.date_order is dmy"):
        proposal_for(path, "read.date_order=dmy")


@pytest.mark.parametrize("code", [999, -999])
def test_no_number_of_a_target_is_taken_for_missing(tmp_path, code):
    path = write_columns(tmp_path, x=MEASURES, y=cycle(0, 19, 49, 99, code))
    assert validated(path, task="regression").counts.used == ROWS
    assert f"--set columns.y.missing={code}" in conclusions(proposal_for(path, task="regression"))


def test_a_target_too_large_to_train_on_is_refused_by_row(tmp_path):
    path = write_columns(tmp_path, x=MEASURES, y=[-1e300, *MEASURES[1:]])
    with pytest.raises(InputError, match=r"(?s)table\.csv.*'y', 1 cell .row 2 .*larger unit"):
        proposal_for(path)


@pytest.mark.parametrize("digits", [2, 4])
def test_two_digit_years_lie_in_the_century_that_the_column_shows(tmp_path, digits):
    years = [str(year)[-digits:] for year in range(1945, 2004)]
    proposal = proposal_for(write_columns(tmp_path, born=cycle(*(f"25/08/{y}" for y in years))))
    assert "born: 1945-08-25 to 2003-08-25" in conclusions(proposal)
    read = proposal.schema.columns["born"].handler.reader(proposal.schema.read)
    assert read("25/08/50") == read("1950-08-25")


def test_two_digit_years_that_fit_either_century_need_a_setting(tmp_path):
    path = write_columns(tmp_path, due=cycle("25/08/31", "25/08/68"))
    with pytest.raises(InputError, match=r"'due'.*columns\.due\.last_year="):
        proposal_for(path)
    chosen = proposal_for(path, "columns.due.last_year=2000")
    assert "1931-08-25 to 1968-08-25" in conclusions(chosen)


def test_each_reading_is_printed_with_its_range(tmp_path):
    cells = {"loan_date": cycle(12797, 17770), "paid": cycle("$(5)", "$9"), "at": cycle("1:00:00")}
    text = conclusions(proposal_for(write_columns(tmp_path, **cells)))
    for reading in ("loan_date: 12797 to 17770", "1935-01-13 to 1948-08-25", "$; -5 to 9", "3600"):
        assert reading in text


def test_a_tenure_is_no_likely_entity(tmp_path):
    path = write_columns(tmp_path, months_as_customer=cycle(*range(60)), store=cycle(*range(40)))
    assert proposal_for(path).likely_entities == ["store"]


def test_an_excluded_column_need_not_be_readable(tmp_path):
    path = write_columns(tmp_path, x=cycle("01/02/2024"), other=MEASURES)
    assert len(validated(path, exclude=["X"]).table) == ROWS


@pytest.mark.parametrize(
    ("cells", "task", "labels", "positive"),
    [
        (cycle(5, 5, 7), "binary", [5, 7], 7),
        (cycle("1.0", "1", "0", "NA"), "binary", [0, 1], 1),
        (cycle("Yes", "Yes", "yes", "No", "NA"), "binary", ["No", "Yes"], "Yes"),
        (cycle("True", "True", "False", ""), "binary", [False, True], True),
        (cycle("fraud", "fraud", "not fraud"), "binary", ["fraud", "not fraud"], "fraud"),
        (cycle("good", "good", "bad"), "binary", ["bad", "good"], "bad"),
        (cycle("Good", "Bad", "Bad"), "binary", ["Bad", "Good"], "Bad"),
        (cycle("churned", "churned", "stayed"), "binary", ["churned", "stayed"], "churned"),
        (cycle(*[0] * 58, *[1] * 17, 2, 2, 2, 2, 3), "regression", [], None),
        (cycle(0, 0, 0, 1, 1, 2, 3), "multiclass", [0, 1, 2, 3], None),
        (cycle("'-1'", "'1'"), "binary", [-1, 1], 1),
        (cycle(30, 10, 20), "multiclass", [10, 20, 30], None),
        (cycle("NA", "DE", "FR"), "multiclass", ["DE", "FR", "NA"], None),
        (MEASURES, "regression", [], None),
        (RANDOM.poisson(2, ROWS), "regression", [], None),
    ],
)
def test_labels_keep_their_own_names(tmp_path, cells, task, labels, positive):
    path = write_columns(tmp_path, x=MEASURES, y=cells)
    target = proposal_for(path).schema.target
    assert (target.task, target.labels, target.positive) == (task, labels, positive)
    assert list(map(type, target.labels)) == list(map(type, labels))
    if labels:
        assert set(validated(path).table["y"].to_pylist()) == set(range(len(labels)))


@pytest.mark.parametrize(
    ("cells", "request_", "cause"),
    [
        (cycle("yes", "YES", ""), {}, "only the value 'yes'"),
        (cycle(""), {}, "no values"),
        (cycle("yes", "no"), {"positive": "yse"}, "Did you mean 'yes'"),
        (cycle("a", "b", "c"), {"task": "binary"}, "has 3"),
        (cycle("a", "b", "c"), {"positive": "a"}, "for binary targets"),
        (cycle("a", "b", "c"), {"task": "regression"}, "not a number"),
        ([f"c{n}" for n in range(ROWS)], {}, "not classes"),
        ([f"c{n % 1001}" for n in range(5000)], {}, "limit of 1,000 classes"),
        (cycle("yes", "no"), {"task": "binry"}, "target.task: choose from binary"),
        (cycle("yes", "no"), {"exclude": ["y"]}, "is the target"),
        (cycle("yes", "no"), {"exclude": ["x"]}, "no column to predict from"),
    ],
)
def test_a_target_that_cannot_be_learned_is_refused(tmp_path, cells, request_, cause):
    path = write_columns(tmp_path, x=np.arange(len(cells)) / 2, y=cells)
    with pytest.raises(InputError, match=cause):
        proposal_for(path, **request_)


def test_a_vector_past_the_limit_is_refused_by_name(tmp_path):
    path = write_columns(tmp_path, wide=[[1] * 16_385] * 2)
    with pytest.raises(InputError, match=r"(?s)'wide'.*size.*16384"):
        proposal_for(path)


def test_likely_times_and_entities_are_offered_and_can_be_used(tmp_path):
    path = write_columns(
        tmp_path,
        stay_year=cycle(2023, 2024),
        stay_month=cycle("July", "May", "March"),
        stay_day=cycle(*range(1, 29)),
        patient_id=cycle(*range(60)),
    )
    offered = proposal_for(path)
    assert offered.likely_times == ["stay_year,stay_month,stay_day"]
    assert offered.likely_entities == ["patient_id"]
    split = {"time": offered.likely_times[0], "entity": "patient_id"}
    schema = proposal_for(path, **split).schema
    assert list(schema.features) == ["stay_year", "stay_month", "stay_day", "stay"]
    assert validated(path, **split).table["stay"][0].as_py() == 1688169600


def test_a_time_is_missing_where_one_of_its_parts_is(tmp_path):
    days = cycle(*range(1, 29), "unknown")
    path = write_columns(tmp_path, year=cycle(2023, 2024), month=cycle(1, 2, 3), day=days)
    times = values(validated(path, time="year,month,day").table)["date"]
    assert [time is None for time in times] == [day == "unknown" for day in days]


def test_a_period_number_can_be_the_time(tmp_path):
    schema = proposal_for(write_columns(tmp_path, step=range(ROWS)), time="step").schema
    assert schema.features["step"].type == "number"


def test_numbers_that_may_be_a_spreadsheets_dates_are_pointed_out(tmp_path):
    path = write_columns(tmp_path, joined=cycle(45292, 45322), other=MEASURES)
    assert proposal_for(path).likely_serials == ["joined"]
    assert validated(path, "columns.joined.type=time").table["joined"][0].as_py() == 1704067200


@pytest.mark.parametrize("option", ["--target", "--entity", "--time"])
def test_an_option_given_twice_is_refused(option, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["init", "t.csv", option, "a", option, "b", "--target", "y"])
    assert f"{option} is given twice" in capsys.readouterr().err
