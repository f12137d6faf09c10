"""Spreadsheets. The table is on the visible sheet that has the expected columns."""

import fnmatch
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from tabverdict.errors import InputError, suggest
from tabverdict.table.formats.grid import HEAD_ROWS, data_batches, find_header, row_tables
from tabverdict.table.names import folded
from tabverdict.table.raw import Batch, Source
from tabverdict.table.schema import ReadOptions

MAX_SHEET_CELLS = 100_000_000
_FAR_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_RECALCULATES = re.compile(rb'fullCalcOnLoad="(1|true)"')
Sheet = list[list[Any]]


def open_workbook(
    path: Path,
    options: ReadOptions,
    expected: Collection[str],
    percentages: Collection[str],
    for_scoring: bool,
) -> Source:
    """`percentages` names the columns in which 12% is 12."""
    _require_modest_sheets(path)
    sheets = _sheets(path, options.sheet)
    headers = {
        name: find_header(rows[:HEAD_ROWS], expected, named=options.names is not None)
        for name, rows in sheets.items()
    }
    chosen = max(sheets, key=lambda name: (headers[name].matches, len(sheets[name])))
    rows, header = sheets[chosen], headers[chosen]
    alike = [name for name in sheets if set(headers[name].names) == set(header.names)]
    if for_scoring and header.matches:
        alike = [name for name in sheets if headers[name].matches == header.matches]
    if len(alike) > 1:
        raise InputError(
            f"{path} has a table on each of the sheets {', '.join(map(repr, alike))}. "
            "Name one with read.sheet."
        )
    width = len(rows[0])
    names = header.names or options.names or []
    in_percent = {i for i, name in enumerate(names) if folded(name) in map(folded, percentages)}

    def read(positions: Sequence[int]) -> Iterator[Batch]:
        data = [[_value(cell) for cell in row] for row in rows[header.rows :]]
        _apply_formats(path, chosen, data, header.rows, positions, in_percent & {*positions})
        return data_batches(row_tables(data, width), header, positions)

    return Source(header.names or [""] * width, read, len(rows), sheet=chosen)


def _apply_formats(
    path: Path, sheet: str, data: Sheet, above: int, wanted: Sequence[int], in_percent: set[int]
) -> None:
    """Scale cells that are shown as percentages, and refuse formulas without a stored result.

    Calamine gives neither formats nor formulas. openpyxl does, but slowly, so only when needed.
    """
    scalable = any(type(row[i]) in (int, float) for row in data for i in in_percent)
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        if scalable:
            raise InputError(f"{path} may hold 12% as 0.12 or as 12. Save it as xlsx or CSV.")
        return
    # A library that writes formulas stores no result, or 0 and a request to recalculate.
    uncalculated = (None, 0) if _holds(path, "xl/workbook.xml", _RECALCULATES) else (None,)
    doubtful = any(row[i] in uncalculated for row in data for i in wanted)
    if not scalable and not (doubtful and _holds(path, "xl/worksheets/*.xml", _FORMULA)):
        return
    import openpyxl

    with closing(openpyxl.load_workbook(path, read_only=True)) as book:
        written = book[sheet].iter_rows(above + 1, above + len(data), 1, len(data[0]))
        for row, cells in zip(data, written, strict=False):
            for i in wanted:
                if cells[i].data_type == "f" and row[i] in uncalculated:
                    raise InputError(
                        f"{path}, sheet {sheet!r}, cell {cells[i].coordinate} has a formula with "
                        "no stored result. Open the workbook in a spreadsheet program and save it."
                    )
                # A % in quotes or after a backslash is only text.
                is_number = i in in_percent and type(row[i]) in (int, float)
                if is_number and "%" in re.sub(r'".*?"|\\.', "", cells[i].number_format or ""):
                    row[i] = float(f"{100 * row[i]:.15g}")


def _holds(path: Path, parts: str, pattern: re.Pattern[bytes]) -> bool:
    with suppress(BadZipFile), ZipFile(path) as archive:
        names = fnmatch.filter(archive.namelist(), parts)
        return any(pattern.search(archive.read(name)) for name in names)
    return False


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


def _sheets(path: Path, only: str | None) -> dict[str, Sheet]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            tables = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            names = [s.name for s in tables if only or s.visible == SheetVisibleEnum.Visible]
            if only is not None and only not in names:
                raise InputError(f"{path} has no sheet {only!r}.{suggest(only, names)}")
            sheets: dict[str, Sheet] = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True, empty_as_none=True
                )
                for name in names
                if only in (None, name)
            }
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None
    if not any(sheets.values()):
        raise InputError(f"{path} is empty, or its table is on a hidden sheet: set read.sheet.")
    return {name: rows for name, rows in sheets.items() if rows}


def _value(cell: object) -> object:
    return cell.value if isinstance(cell, CellError) else cell
