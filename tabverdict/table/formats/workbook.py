"""Spreadsheets. The table is on the sheet that has the expected columns."""

import fnmatch
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from tabverdict.errors import InputError, suggest
from tabverdict.table.formats.grid import HEAD_ROWS, Row, data_batches, find_header, row_tables
from tabverdict.table.raw import Batch, Source
from tabverdict.table.schema import ReadOptions

MAX_SHEET_CELLS = 100_000_000
_FAR_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')


def open_workbook(path: Path, options: ReadOptions, expected: Collection[str]) -> Source:
    _require_modest_sheets(path)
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


def _require_modest_sheets(path: Path) -> None:
    """A sheet is loaded whole, so one stray cell in its far corner would exhaust memory."""
    # Calamine reports a damaged file, and reads the older formats, which are not zip files.
    with suppress(BadZipFile, zlib.error), ZipFile(path) as archive:
        for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            with archive.open(name) as sheet:
                corner = _FAR_CORNER.search(sheet.read(4096))
            if corner and _column_number(corner[1]) * int(corner[2]) > MAX_SHEET_CELLS:
                raise InputError(
                    f"{path} has a sheet that reaches {(corner[1] + corner[2]).decode()}, past the "
                    f"limit of {MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _sheets(path: Path, only: str | None) -> dict[str, Sequence[Row]]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            if only is not None and only not in names:
                raise InputError(f"{path} has no sheet {only!r}.{suggest(only, names)}")
            sheets: dict[str, Sequence[Row]] = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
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
