"""Write a stream of tables to one CSV or Parquet file, whole or not at all."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from tabverdict.errors import InputError
from tabverdict.io.files import atomic
from tabverdict.table.parsing.bulk import is_numeric
from tabverdict.table.raw import plain_array, text_array

_FORMULA = r"^(\s*[=+\-@＝＋－＠](?s:.)|[\t\r])"  # noqa: RUF001
_SIGNED_NUMBER = r"^\s*[+-][0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?$"


def check_output(out: Path, table: Path, history: Path | None = None) -> None:
    if out.suffix.lower() not in (".csv", ".parquet") or out.is_dir():
        raise InputError(f"-o {out}: name a file that ends in .csv or .parquet.")
    if out.resolve().is_relative_to(table.resolve()):
        raise InputError(f"-o {out} would change the table that is being scored. Choose another.")
    if history and out.resolve().is_relative_to(history.resolve()):
        raise InputError(f"-o {out} would change the history. Choose another.")


def write_tables(out: Path, tables: Iterator[pa.Table]) -> int:
    """There must be at least one table. Returns the number of rows."""
    is_csv = out.suffix.lower() == ".csv"
    if is_csv:
        tables = map(_for_spreadsheets, tables)
    first, rows = next(tables), 0
    writer = pyarrow.csv.CSVWriter if is_csv else pq.ParquetWriter
    with (
        atomic(out) as scratch,
        pa.OSFile(bytes(scratch), "wb") as sink,
        writer(sink, first.schema) as file,
    ):
        for table in chain([first], tables):
            try:
                file.write_table(table.cast(first.schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise InputError(f"A --keep column changes its type midway: {error}") from None
            rows += len(table)
    return rows


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    plain = map(plain_array, table.columns)
    columns = [x if is_numeric(x.type) else _defused(text_array(x)) for x in plain]
    return pa.table(columns, names=_defused(pa.array(table.column_names)).to_pylist())


def _defused(texts: pa.Array) -> pa.Array:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    risky = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _SIGNED_NUMBER)
    )
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
