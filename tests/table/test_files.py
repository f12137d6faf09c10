import bz2
import csv
import gzip
import io
import json
import lzma
import unicodedata
import zipfile
from datetime import date, timedelta

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tabverdict.errors import InputError
from tabverdict.table.parsing.spelling import MAX_CELL_CHARACTERS
from tabverdict.table.schema import MAX_COLUMNS
from tests.table.reading import proposal_for, validated, values

HEADER = ["tag", "zip", "amount", "country", "member", "joined", "y"]
ROWS = [
    [
        ("#1", "b, c")[i % 2],
        ("01234", "90210", "00501")[i % 3],
        None if i == 4 else 990.25 + 7.5 * i,
        ("NA", "DE", "São Tomé")[i % 3],
        i % 4 == 0,
        date(2024, 1, 1) + timedelta(days=3 * i),
        ("no", "yes")[i % 5 == 0],
    ]
    for i in range(30)
]


def as_csv(rows=ROWS, header=HEADER, cell=lambda value: value, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n"} | dialect)
    writer.writerows([header] if header else [])
    writer.writerows([cell(value) for value in row] for row in rows)
    return text.getvalue()


def dates(pattern):
    return as_csv(cell=lambda v: v.strftime(pattern) if isinstance(v, date) else v)


def amounts(spell, **dialect):
    return as_csv(cell=lambda v: spell(v) if isinstance(v, float) else v, **dialect)


def with_line(number, line):
    lines = as_csv().splitlines()
    return "\n".join([*lines[:number], line, *lines[number:]]) + "\n"


def save(folder, text, name="table.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return values(validated(save(tmp_path_factory.mktemp("clean"), as_csv())).table)


def test_na_leading_zeros_and_rows_starting_with_a_hash_survive(clean):
    assert clean["country"][:3] == ["NA", "DE", "São Tomé"]
    assert clean["zip"][:3] == ["01234", "90210", "00501"]
    assert clean["tag"].count("#1") == 15
    assert clean["amount"][3:5] == [1012.75, None]
    assert clean["joined"][0] == 1704067200


SWAP = str.maketrans(",.", ".,")
SAVED_AS = {
    "semicolons": as_csv(delimiter=";"),
    "tabs": as_csv(delimiter="\t"),
    "bars": as_csv(delimiter="|"),
    "spaces": as_csv(delimiter=" ", quoting=csv.QUOTE_NONNUMERIC),
    "byte order mark": "\ufeff" + as_csv(quoting=csv.QUOTE_ALL),
    "windows line ends": as_csv(lineterminator="\r\n"),
    "old mac line ends": as_csv(lineterminator="\r"),
    "no last line end": as_csv().rstrip(),
    "title": "Customers, spring\n\n" + as_csv(),
    "title padded with commas": "Customers,,,,,,\n,,,,,,\n" + as_csv(),
    "title that is the target's name": "y,,,,,,\n" + as_csv(),
    "title over two lines": '"Customers\nin spring",,,,,,\n' + as_csv(),
    "separator line": "sep=;\n" + as_csv(delimiter=";"),
    "group names above the header": "Who,,What,,,,\n" + as_csv(),
    "empty line": with_line(3, ""),
    "line of spaces": with_line(3, "  "),
    "row of separators": with_line(3, ",,,,,,") + ",,,,,,\n",
    "repeated header": with_line(9, ",".join(HEADER)),
    "totals": as_csv() + "Total,,33000.5,,,,\n",
    "trailing comma everywhere": as_csv(lineterminator=",\n"),
    "trailing comma on rows": ",".join(HEADER) + "\n" + as_csv(header=None, lineterminator=",\n"),
    "trailing comma on the header": as_csv(header=[*HEADER, ""]),
    "space after separators": as_csv(delimiter=";", quoting=csv.QUOTE_ALL).replace(";", ", "),
    "padded cells": as_csv(cell=lambda v: f" {'' if v is None else v}\u00a0"),
    "header in capitals": as_csv(header=[f"{name.upper()} " for name in HEADER]),
    "labels in capitals": as_csv().replace("yes", "YES", 2).replace("DE", "de", 2),
    "decomposed accents": unicodedata.normalize("NFD", as_csv()),
    "decimal comma": amounts(lambda v: str(v).translate(SWAP), delimiter=";"),
    "thousands commas": amounts("{:,}".format),
    "thousands points": amounts(lambda v: f"{v:,}".translate(SWAP), delimiter=";"),
    "currency": amounts("${:,.2f}".format),
    "exponents": amounts("{:.8E}".format),
    "day first": dates("%d/%m/%Y"),
    "month first": dates("%m/%d/%y"),
    "dotted dates": dates("%d.%m.%Y"),
    "month names": dates("%B %d, %Y"),
    "year first with slashes": dates("%Y/%m/%d 12:00 AM"),
}


@pytest.mark.parametrize("change", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, clean, change):
    assert values(validated(save(tmp_path, SAVED_AS[change])).table) == clean


def test_every_format_gives_the_same_values(tmp_path, clean):
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    (tmp_path / "table.tsv.gz").write_bytes(gzip.compress(as_csv(delimiter="\t").encode()))
    sparse = ({key: v for key, v in record.items() if v is not None} for record in records)
    save(tmp_path, "".join(json.dumps(r, default=str) + "\n" for r in sparse), "table.jsonl")
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "table.PARQUET")
    (tmp_path / "table.csv.bz2").write_bytes(bz2.compress(as_csv().encode()))
    (tmp_path / "table.csv.xz").write_bytes(lzma.compress(as_csv().encode()))
    (tmp_path / "unicode.txt").write_bytes(as_csv(delimiter="\t").encode("utf-16"))
    with zipfile.ZipFile(tmp_path / "table.zip", "w") as archive:
        archive.writestr("export/table.csv", as_csv())
        archive.writestr("__MACOSX/export/._table.csv", "")
    save(tmp_path, json.dumps(records, default=str, indent=1), "array.json")
    frame = pd.DataFrame(records).assign(joined=pd.PeriodIndex([r[5] for r in ROWS], freq="D"))
    frame.to_feather(tmp_path / "table.feather")
    frame.to_parquet(tmp_path / "periods.parquet")
    notes = [["y", "the label"], ["zip", "where they live"]]
    save_workbook(tmp_path / "table.xlsx", notes=notes, data=[["Title"], [], HEADER, *ROWS])
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/_SUCCESS").touch()
    for part, start in ((2, 0), (10, 15)):
        table = pa.Table.from_pylist(records[start : start + 15])
        pq.write_table(table, tmp_path / f"parts/part-{part}.parquet")
    for path in tmp_path.iterdir():
        assert values(validated(path).table) == clean, path.name


def test_a_parquet_folder_keeps_its_partition_values_as_written(tmp_path):
    table = pa.table(
        {"x": [0.5, 1.5, 2.5, 3.5], "y": [0, 1, 0, 1], "shop": ["07"] * 2 + ["12"] * 2}
    )
    pq.write_to_dataset(table, tmp_path / "sales", partition_cols=["shop"])
    assert validated(tmp_path / "sales").table["shop"].to_pylist() == ["07", "07", "12", "12"]


def test_late_irregularities_lose_no_row_and_round_no_value(tmp_path):
    rows = [f"{i % 7},{i % 2}" for i in range(400_000)]
    rows[300_000], rows[350_000] = "1.7,1", "3,0,"
    result = validated(save(tmp_path, "\n".join(["x,y", *rows, " "])))
    assert result.table["x"].to_pylist() == [float(row.split(",")[0]) for row in rows]
    assert (result.counts.read, result.counts.skipped) == (400_000, 1)


def test_a_cell_may_span_lines(tmp_path):
    rows = [[f"first, line {i}\nand a second one", i % 2] for i in range(30)]
    table = validated(save(tmp_path, as_csv(rows, ["note", "y"]))).table
    assert table["note"].to_pylist() == [row[0] for row in rows]


def test_a_file_without_a_header_needs_names(tmp_path, clean):
    path = save(tmp_path, as_csv(header=None))
    with pytest.raises(InputError, match=r"no header row.*read\.names"):
        proposal_for(path)
    with pytest.raises(InputError, match=r"7 columns.*read\.names lists 2"):
        proposal_for(path, "read.names=x,y")
    names = "read.names=" + ",".join(HEADER)
    assert values(validated(path, names).table) == clean
    assert values(validated(save(tmp_path, as_csv()), names).table) == clean


def test_another_encoding_needs_naming(tmp_path, clean):
    (path := tmp_path / "table.csv").write_bytes(as_csv().encode("cp1252"))
    with pytest.raises(InputError, match=r"not UTF-8.*read\.encoding"):
        proposal_for(path)
    assert values(validated(path, "read.encoding=cp1252").table) == clean


def test_a_test_table_has_an_encoding_of_its_own(tmp_path, clean):
    (tmp_path / "table.csv").write_bytes(as_csv().encode("cp1252"))

    def test_rows(encoding, *settings):
        (tmp_path / "test.csv").write_bytes(as_csv().encode(encoding))
        settings = "read.encoding=cp1252", *settings
        return values(validated(tmp_path / "table.csv", *settings, test="test.csv").test)

    assert test_rows("utf-8") == test_rows("cp1252", "read.test_encoding=cp1252") == clean
    with pytest.raises(InputError, match=r"test\.csv is not UTF-8.*read\.test_encoding"):
        test_rows("cp1252")


def test_two_sheets_of_the_same_table_need_choosing_between(tmp_path):
    path = save_workbook(tmp_path / "t.xlsx", old=[HEADER, *ROWS[:12]], new=[HEADER, *ROWS])
    with pytest.raises(InputError, match=r"'old', 'new'.*read\.sheet"):
        proposal_for(path)
    assert proposal_for(path, "read.sheet=old").rows == 12


def test_a_sheet_with_a_stray_cell_far_away_is_refused_before_it_is_loaded(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "y", 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="reaches XFD1000000"):
        proposal_for(tmp_path / "t.xlsx")


REFUSED = {
    "empty": ("t.csv", "", "is empty"),
    "header only": ("t.csv", as_csv([]), "no rows"),
    "short row": ("t.csv", with_line(5, "a,b"), "row 6 has 2 cells"),
    "long row": ("t.csv", with_line(5, "a,b,c,d,e,f,g,h"), "row 6 has 8 cells"),
    "quote never closed": ("t.csv", 'y,x\n0,a\n1,"b\n0,c\n1,d\n', "row 3: a double quote"),
    "quote closed by a later cell": (
        "t.csv",
        "x,y\n" + "a,0\nb,1\n" * 200 + '"c,0\n"d",1\n',
        "row 402: a double quote",
    ),
    "repeated name": ("t.csv", "x,x,y\n1,2,0\n3,4,1\n", "2 columns named 'x'"),
    "too many columns": ("t.csv", "y" + ",x" * MAX_COLUMNS + "\n", "limit of 10,000 columns"),
    "long cell": (
        "t.csv",
        f"x,y\na,0\n{'b' * (MAX_CELL_CHARACTERS + 1)},1\n",
        "limit of 1,000,000",
    ),
    "stray quotes that pair up": ("t.csv", 'y,x\n0,a\n1,"b\n0,c\n1,d"\n', "row 3.*next 2 lines"),
    "stray quotes among tabs": ("t.tsv", 'y\tx\na\t"b\nc\td"\n', "row 2.*look like rows"),
    "array of numbers": ("t.json", '[{"x": 1, "y": 0}, 2]', "row 2 is not a JSON object"),
    "array cut short": ("t.json", '[{"x": 1, "y": 0}', "not a JSON array"),
    "not feather": ("t.arrow", as_csv(), "cannot be read as Feather"),
    "not zip": ("t.zip", "PK", "not a whole zip file"),
    "deep json": ("t.jsonl", '{"y": ' + "[" * 100_000, "line 1 is not a JSON object"),
    "not parquet": ("t.parquet", as_csv(), "cannot be read as Parquet"),
    "not a workbook": ("t.xlsx", as_csv(), "cannot be read as a workbook"),
    "not gzip": ("t.csv.gz", as_csv(), "not a whole gzip file"),
    "archive": ("t.7z", "7z", "is not CSV"),
}


@pytest.mark.parametrize("error", REFUSED)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, error):
    name, text, cause = REFUSED[error]
    with pytest.raises(InputError, match=cause):
        validated(save(tmp_path, text, name))


def test_a_gzip_file_cut_short_is_refused(tmp_path):
    whole = gzip.compress(as_csv(ROWS * 2000).encode())
    (tmp_path / "t.csv.gz").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match="not a whole gzip file"):
        validated(tmp_path / "t.csv.gz")
