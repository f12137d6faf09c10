"""Spreadsheets. The table is on the sheet that has the expected columns."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from tabverdict.errors import InputError, suggest
from tabverdict.table.formats.grid import HEAD_ROWS, Row, data_batches, find_header, row_tables
from tabverdict.table.raw import Batch, Source
from tabverdict.table.schema import ReadOptions


def open_workbook(path: Path, options: ReadOptions, expected: Collection[str]) -> Source:
    sheets = _sheets(path, options.sheet)
    headers = {
        name: find_header(rows[:HEAD_ROWS], expected, named=options.names is not None)
        for name, rows in sheets.items()
    }
    chosen = max(sheets, key=lambda name: (headers[name].matches, len(sheets[name])))
    rows, header = sheets[chosen], headers[chosen]
    alike = [name for name in sheets if set(headers[name].names) == set(header.names)]
    if len(alike) > 1:
        raise InputError(
            f"{path} has a table on each of the sheets {', '.join(map(repr, alike))}. "
            "Name one with read.sheet."
        )
    width = len(rows[0])

    def read(positions: Sequence[int]) -> Iterator[Batch]:
        data = ([_value(cell) for cell in row] for row in rows[header.rows :])
        return data_batches(row_tables(data, width), header, positions)

    return Source(header.names or [""] * width, read, len(rows))


def _sheets(path: Path, only: str | None) -> dict[str, Sequence[Row]]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            if only is not None and only not in names:
                raise InputError(f"{path} has no sheet {only!r}.{suggest(only, names)}")
            sheets: dict[str, Sequence[Row]] = {
                name: book.get_sheet_by_name(name).to_python(
                    skip_empty_area=False, preserve_errors=True, empty_as_none=True
                )
                for name in names
                if only in (None, name)
            }
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None
    if not any(sheets.values()):
        raise InputError(f"{path} is empty.")
    return {name: rows for name, rows in sheets.items() if rows}


def _value(cell: object) -> object:
    return cell.value if isinstance(cell, CellError) else cell
