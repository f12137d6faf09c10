import pytest

from tabverdict.errors import InputError
from tabverdict.io.documents import check
from tabverdict.table.overrides import assign
from tabverdict.table.schema import Schema
from tabverdict.table.validation import machine_memory, validate
from tests.table.reading import AMPLE_MEMORY, values, write_columns

NUMBER, CATEGORY = {"type": "number"}, {"type": "category"}


def schema_with(overrides=None, **columns):
    content = {
        "files": {"table": "table.csv"},
        "target": {"column": "y", "task": "binary", "labels": ["no", "yes"], "positive": "yes"},
        "columns": {name: dict(keys) for name, keys in columns.items()}
        | {"y": CATEGORY | {"role": "target"}},
    }
    for key, value in (overrides or {}).items():
        assign(content, key, value)
    return check(Schema, content, "schema.yaml")


def test_all_violations_come_in_one_short_summary(tmp_path):
    rows = 5_000
    write_columns(
        tmp_path,
        age=[-1] * (rows - 2) + ["", 200],
        plan=["BASIC"] * (rows - 1) + ["gold"],
        key=[*range(rows - 1), 0],
        amount=["inf", "lots", *range(rows - 2)],
        y=[*["no"] * 9, "maybe", *["yes"] * (rows - 10)],
    )
    schema = schema_with(
        age=NUMBER | {"min": 0, "max": 120, "required": True},
        plan=CATEGORY | {"allowed": ["basic"]},
        key=CATEGORY | {"unique": True},
        amount=NUMBER | {"required": True},
    )
    with pytest.raises(InputError) as error:
        validate(schema, tmp_path, AMPLE_MEMORY)
    assert sorted(line.strip() for line in str(error.value).splitlines()[1:-1]) == [
        "column 'age', 1 cell (row 5000): empty, but it is required",
        "column 'age', 1 cell (row 5001 '200'): above its max, 120",
        "column 'age', 4,997 cells (row 2 '-1', row 3 '-1', row 4 '-1', ...): below its min, 0",
        "column 'amount', 1 cell (row 2 'inf'): not a finite number",
        "column 'amount', 1 cell (row 3 'lots'): not a number",
        "column 'key', 1 cell (row 5001 '0'): repeats, but it is unique",
        "column 'plan', 1 cell (row 5001 'gold'): not an allowed value",
        "column 'y', 1 cell (row 11 'maybe'): not one of target.labels ('no', 'yes')",
    ]


def test_missing_cells_break_only_the_required_constraint(tmp_path):
    write_columns(tmp_path, age=["", "", 3], plan=["", "", "a"])
    schema = schema_with(
        age=NUMBER | {"min": 0, "unique": True},
        plan=CATEGORY | {"allowed": ["a"], "unique": True},
    )
    assert len(validate(schema, tmp_path, AMPLE_MEMORY).table) == 3


def test_constraints_hold_for_every_type_and_in_the_test_table(tmp_path):
    good = {"v": ["[1, 2]", "[3, 4]"], "t": ["2024-01-01", "2024-01-02"], "b": ["yes", "no"]}
    write_columns(tmp_path, **good, s=["a b", "c"])
    write_columns(tmp_path, "test.csv", v=["[1, 2]", ""], t=good["t"], b=["", "no"], s=["a", "a"])
    columns = {
        "v": {"type": "vector", "size": 2, "required": True},
        "t": {"type": "time", "required": True, "unique": True},
        "b": {"type": "boolean", "required": True},
        "s": {"type": "text", "unique": True},
    }
    with pytest.raises(InputError, match=r"test\.csv has 3 errors:") as error:
        validate(schema_with({"files.test": "test.csv"}, **columns), tmp_path, AMPLE_MEMORY)
    assert str(error.value).splitlines()[1:-1] == [
        "  column 'v', 1 cell (row 3): empty, but it is required",
        "  column 'b', 1 cell (row 2): empty, but it is required",
        "  column 's', 1 cell (row 3 'a'): repeats, but it is unique",
    ]


def test_rows_without_a_label_are_dropped_and_counted(tmp_path):
    (tmp_path / "table.csv").write_text("note,x,y\na,1,no\n\nb,2,\nc,3,yes\n")
    (tmp_path / "test.csv").write_text("Y,X\n,4\nYES,5\n")
    schema = schema_with({"files.test": "test.csv"}, x=NUMBER, note=CATEGORY | {"role": "id"})
    result = validate(schema, tmp_path, AMPLE_MEMORY)
    assert result.counts.model_dump() == {"read": 5, "unlabelled": 2, "used": 3, "skipped": 1}
    assert values(result.table) == {"x": [1, 3], "note": ["a", "c"], "y": [0, 1]}
    assert values(result.test) == {"x": [5], "note": [""], "y": [1]}


def test_spellings_of_a_category_are_unified_unless_case_is_kept(tmp_path):
    cells = ["paris", "Paris", "Paris", "PARIS"]
    write_columns(tmp_path, city=cells, key=cells)
    write_columns(tmp_path, "test.csv", city=["pARIS"] * 9, key=["a"] * 9)
    columns = {"city": CATEGORY, "key": CATEGORY | {"keep_case": True}}
    result = validate(schema_with({"files.test": "test.csv"}, **columns), tmp_path, AMPLE_MEMORY)
    assert {*result.table["city"].to_pylist(), *result.test["city"].to_pylist()} == {"Paris"}
    assert result.table["key"].to_pylist() == cells


@pytest.mark.parametrize(
    ("weights", "labels", "cause"),
    [
        ([0, 0, 0], ["no", "yes", "no"], "every weight in 'w' is zero"),
        ([1, -2, 1], ["no", "yes", "no"], "row 3 '-2'.*below its min, 0"),
        ([1, "", 1], ["no", "yes", "no"], "row 3.*required"),
        ([1, 0, 1], ["no", "yes", "no"], "only the value 'no' among rows whose 'w' is above zero"),
        ([1, 1, 1], ["yes", "yes", ""], "only the value 'yes'"),
        ([1, 1, 1], ["", "", ""], "no value in its target"),
    ],
)
def test_bad_weights_and_targets_stop_before_training(tmp_path, weights, labels, cause):
    write_columns(tmp_path, x=[1, 2, 3], w=weights, y=labels)
    with pytest.raises(InputError, match=cause):
        validate(schema_with(x=NUMBER, w=NUMBER | {"role": "weight"}), tmp_path, AMPLE_MEMORY)


def test_a_column_with_more_text_than_arrow_can_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("tabverdict.table.validation.MAX_TEXT_BYTES", 5000)
    write_columns(tmp_path, note=["long " * 20] * 100)
    with pytest.raises(InputError, match="'note' pass the limit of 5,000 bytes"):
        validate(schema_with(note={"type": "text"}), tmp_path, AMPLE_MEMORY)


@pytest.mark.parametrize(
    ("entry", "file"),
    [("0::/pod/job", "pod/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_the_memory_limit_of_any_enclosing_cgroup_counts(tmp_path, entry, file):
    texts = {"proc/self/cgroup": entry, f"sys/fs/cgroup/{file}": "4096\n"}
    for name, text in (texts | {"sys/fs/cgroup/memory.max": "max\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine_memory(tmp_path) == 4096


def test_a_table_too_large_for_memory_is_refused_with_the_estimate(tmp_path):
    write_columns(tmp_path, x=["unreadable"] * 1000)
    with pytest.raises(InputError, match=r"too large.*need about.*sample of at most 100 rows"):
        validate(schema_with(x=NUMBER), tmp_path, memory=4800)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("columns.x.maxx", 1, "columns.x.maxx: unknown key"),
        ("columns.c.min", 0, "columns.c: min is for type number"),
        ("columns.c.encoding", {"bins": 4}, "columns.c: encoding.bins is for type number"),
        ("columns.x.type", "vector", "columns.x: a vector needs its size"),
        ("columns.x.zone", "Mars/Olympus", "columns.x.zone: not an IANA"),
        ("columns.c.role", "weight", "columns.c: role weight needs type number"),
        ("columns.x.role", "target", "columns.x.role: only target.column"),
        ("columns.y.role", "feature", "columns.y.role: only target.column"),
        ("columns.x.waive", {"leak": " "}, "columns.x: waive needs a reason"),
        ("columns.y.segment", True, "columns.y.segment: results are already given by class"),
        ("target.column", "Y", "target.column: 'Y' is not among the columns. Did you mean 'y'"),
        ("target.positive", "si", "target: positive must be 'no' or 'yes'"),
        ("target.labels", ["a", "b", "c"], "target: labels must list the two"),
        ("time", "c", "time: 'c' must have type time or number"),
        ("entity", "y", "entity: 'y' is the target"),
        ("crosses", [["c", "x"]], "crosses: .* type category"),
        ("files.table", "../table.csv", "files.table: must lie in the schema's folder"),
        ("read.encoding", "klingon", "read.encoding: unknown encoding"),
    ],
)
def test_a_schema_at_odds_with_itself_names_the_key(key, value, cause):
    with pytest.raises(InputError, match=cause):
        schema_with({key: value}, x=NUMBER, c=CATEGORY)


def test_an_incumbent_for_several_classes_is_refused():
    target = {"column": "y", "task": "multiclass", "labels": ["a", "b", "c"]}
    with pytest.raises(InputError, match=r"columns\.old\.role: .*several classes"):
        schema_with({"target": target}, x=NUMBER, old=NUMBER | {"role": "incumbent"})


def test_a_time_cannot_smuggle_in_an_unavailable_part():
    when = {"type": "time", "parts": ["year", "month"]}
    with pytest.raises(InputError, match=r"columns\.when\.parts: 'month'"):
        schema_with(year=NUMBER, month=NUMBER | {"available": False}, when=when)
