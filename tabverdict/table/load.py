"""The one reader behind `init`, the pipeline, `predict` and `drift`."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from tabverdict.errors import InputError
from tabverdict.table.cell_errors import CellError
from tabverdict.table.formats.delimited import open_delimited
from tabverdict.table.formats.feather import open_feather
from tabverdict.table.formats.json_lines import open_json_lines
from tabverdict.table.formats.parquet_files import open_parquet
from tabverdict.table.formats.text import compression, inner_suffix, marked_encoding
from tabverdict.table.formats.workbook import open_workbook
from tabverdict.table.history import HistorySpec
from tabverdict.table.names import clean_name, folded, locate, raw_names
from tabverdict.table.parsing.coerce import read_cells
from tabverdict.table.raw import Batch, Source
from tabverdict.table.schema import MAX_COLUMNS, Column, ColumnSpec, ReadOptions, Schema, Target

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_PARQUET = (".parquet", ".parq", ".pq")
_FEATHER = (".feather", ".arrow", ".ipc")
_UNSUPPORTED = (".zst", ".7z", ".tar", ".pkl", ".onnx")


@dataclass(frozen=True)
class TypedBatch:
    raw: Batch
    typed: pa.Table
    errors: list[CellError]


def open_table(
    path: Path,
    options: ReadOptions,
    expected: Collection[str] = (),
    target: str | None = None,
    columns: Mapping[str, ColumnSpec] | None = None,
) -> Source:
    """Read a table's header, which is the row that holds the `expected` names.

    A file without a header has the columns of `options.names`. Give the `target` for a table
    that is to be scored, which may lack it, and the `columns` once their types are decided.
    """
    percentages = [name for name, column in (columns or {}).items() if column.unit == "%"]
    expected = expected or options.names or ()
    source = _open_format(path, options, expected, percentages, target is not None)
    width = len(source.names)
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has more than the limit of {MAX_COLUMNS:,} columns.")
    names = source.names
    if not any(names):
        given = options.names or []
        names = given if len(given) == width else [name for name in given if name != target]
        if len(names) != width:
            raise InputError(
                f"{path} has {width} columns and no header row with the expected names, "
                f"while read.names lists {len(given)}."
            )
    return replace(source, names=[clean_name(n) or f"Unnamed: {i}" for i, n in enumerate(names)])


def raw_batches(source: Source, names: Iterable[str], path: Path) -> Iterator[Batch]:
    """These columns, under these names. A missing one is reported before any row is read."""
    positions = locate(names, source.names, path)
    return (
        replace(batch, cells=batch.cells.rename_columns(list(positions)))
        for batch in source.read(list(positions.values()))
    )


def read_batches(
    batches: Iterable[Batch],
    columns: Mapping[str, ColumnSpec],
    options: ReadOptions,
    target: Target | None = None,
) -> Iterator[TypedBatch]:
    for batch in batches:
        yield TypedBatch(batch, *read_cells(batch.cells, batch.rows, columns, options, target))


def open_typed(
    path: Path, schema: Schema, is_test: bool
) -> tuple[Source, dict[str, Column], Iterator[TypedBatch]]:
    """A project's table, and the columns read from it. A test table may lack unused ones."""
    options = schema.read.for_test() if is_test else schema.read
    source = open_table(path, options, raw_names(schema.columns), columns=schema.columns)
    present, used = set(map(folded, source.names)), {*schema.features, schema.time, schema.entity}
    used |= {schema.target.column, schema.column_with("weight"), schema.column_with("incumbent")}
    if schema.history:
        used.update(HistorySpec.of(schema, gap=0).columns)
    columns = {
        name: column
        for name, column in schema.columns.items()
        if not is_test or name in used or folded(name) in present
    }
    batches = raw_batches(source, raw_names(columns), path)
    return source, columns, read_batches(batches, columns, schema.read, schema.target)


def _open_format(
    path: Path,
    options: ReadOptions,
    expected: Collection[str],
    percentages: Collection[str],
    for_scoring: bool,
) -> Source:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir() and not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the table as a file first.")
    if path.is_dir():
        return open_parquet(path)
    suffix = inner_suffix(path)
    if suffix in _UNSUPPORTED:
        raise InputError(f"{path} is not CSV, TSV, JSON, Parquet, Feather or a workbook.")
    if compression(path) and suffix in (*_PARQUET, *_FEATHER, *_WORKBOOKS):
        raise InputError(f"{path} holds a {suffix} file. Unpack it first.")
    if suffix in _PARQUET:
        return open_parquet(path)
    if suffix in _FEATHER:
        return open_feather(path)
    if suffix in _WORKBOOKS:
        return open_workbook(path, options, expected, percentages, for_scoring)
    options = options.model_copy(update={"encoding": options.encoding or marked_encoding(path)})
    if suffix in _JSON_LINES:
        return open_json_lines(path, options)
    return open_delimited(path, options, expected, for_scoring)
