"""CSV and its kin, compressed or not. Every cell is read as text, so that none is altered."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from tabverdict.errors import InputError
from tabverdict.table.formats.grid import (
    HEAD_ROWS,
    Header,
    blank_rows,
    data_batches,
    find_header,
    row_tables,
)
from tabverdict.table.formats.text import compression, estimated_lines, text_lines
from tabverdict.table.parsing.spelling import MAX_CELL_CHARACTERS, TOO_LONG
from tabverdict.table.raw import Batch, Source, batch_rows, read_ahead
from tabverdict.table.schema import MAX_COLUMNS, ReadOptions

# Where several fit equally, the earlier wins: commas also occur within numbers and text.
SEPARATORS = ("\t", ";", "|", ",", " ")
_HEAD_CHARACTERS = 1_000_000


def open_delimited(
    path: Path, options: ReadOptions, expected: Collection[str], for_scoring: bool
) -> Source:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    lines = _head_lines(path, options.encoding)
    layouts = [_Layout.guess(path, lines, mark, options, expected) for mark in SEPARATORS]
    layout = max(layouts, key=lambda candidate: candidate.fit)
    names = layout.header.names or [""] * layout.width
    # Where every column is a model's input, ",," may be a row of missing values, and leaving
    # it out would give fewer predictions than rows.
    if layout.width == 1 or (for_scoring and layout.width <= len(expected)):
        layout = replace(layout, keeps_bare_rows=True)
    # Lines are rows only when no cell spans several.
    countable = layout.regular and not compression(path)
    return Source(names, layout.batches, estimated_lines(path) if countable else None)


def _head_lines(path: Path, encoding: str | None) -> list[str]:
    lines, characters = [], 0
    with closing(text_lines(path, encoding)) as every:
        for line in every:
            lines.append(line)
            characters += len(line)
            if len(lines) >= 3 * HEAD_ROWS or (characters > _HEAD_CHARACTERS and len(lines) > 9):
                break
    if not "".join(lines).strip():
        raise InputError(f"{path} is empty.")
    return lines


@dataclass(frozen=True)
class _Layout:
    path: Path
    encoding: str | None
    separator: str
    header: Header
    width: int
    fit: tuple[int, float, bool]
    """Greater for the separator that explains the first rows better."""
    regular: bool
    """The first rows show nothing that Arrow's reader would get wrong."""
    keeps_bare_rows: bool = False

    @classmethod
    def guess(
        cls,
        path: Path,
        lines: list[str],
        separator: str,
        options: ReadOptions,
        expected: Collection[str],
    ) -> "_Layout":
        head: list[list[str]] = []
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # Reading the rows reports it, with its place.
            head.extend(row[: MAX_COLUMNS + 1] for row in islice(reader, HEAD_ROWS))
        header = find_header(head, expected, named=options.names is not None)
        widths = Counter(len(row) for row in head[max(header.rows - 1, 0) :] if row)
        usual, count = widths.most_common(1)[0] if widths else (1, 0)
        width = len(header.cells) or usual
        evenness = round(count / widths.total(), 1) if min(width, usual) > 1 else 0
        text = "".join(lines)
        regular = (
            width > 1
            and reader.line_num == len(head)
            and separator != " "
            and f'{separator} "' not in text
        )
        fit = (header.matches, evenness, not evenness and separator == ",")
        return cls(path, options.encoding, separator, header, width, fit, regular)

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        return data_batches(
            read_ahead(self._tables()), self.header, positions, self.keeps_bare_rows
        )

    def _tables(self) -> Iterator[pa.Table]:
        """Arrow reads for as long as the file is regular, and the `csv` module reads the rest.

        Arrow is ten times as fast, but refuses rows that differ only in trailing separators,
        and lets a stray quote swallow the rows after it.
        """
        done = 0
        if self.regular and self.encoding is None and compression(self.path) in (None, "gzip"):
            with suppress(pa.ArrowInvalid, OSError):
                for table in self._arrow_tables():
                    # Arrow does not tell an empty line from a row of bare separators.
                    unclear = self.keeps_bare_rows and blank_rows(table).any()
                    if unclear or any(map(_needs_care, table.columns)):
                        break
                    yield table
                    done += len(table)
                else:
                    return
        yield from row_tables(self._checked_rows(self.header.rows + done), self.width)

    def _arrow_tables(self) -> Iterator[pa.Table]:
        names = [str(i) for i in range(self.width)]
        block = 2**20 * min(1 + self.width // 64, 16)
        with pa.OSFile(bytes(self.path)) as file:
            reader = pyarrow.csv.open_csv(
                pa.input_stream(file, compression=compression(self.path)),
                pyarrow.csv.ReadOptions(
                    column_names=names, skip_rows=self.header.rows, block_size=block
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            blocks, rows = [], 0
            for cells in reader:
                blocks.append(cells)
                rows += len(cells)
                if rows >= batch_rows(self.width) or len(blocks) >= 16:
                    yield pa.Table.from_batches(blocks).combine_chunks()
                    blocks, rows = [], 0
            if blocks:
                yield pa.Table.from_batches(blocks).combine_chunks()

    def _checked_rows(self, skip: int) -> Iterator[Sequence[str | None]]:
        lines = text_lines(self.path, self.encoding)
        named = [i for i, cell in enumerate(self.header.cells, 1) if cell.strip()]
        least = max(named, default=self.width)
        # What lies above the data need not be well formed.
        for _ in islice(csv.reader(lines, delimiter=self.separator, skipinitialspace=True), skip):
            pass
        number, line = skip, 0
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            for number, row in enumerate(reader, skip + 1):
                spanned, line = reader.line_num - line, reader.line_num
                if spanned > 1 and self._swallows_rows(row):
                    raise InputError(
                        f"{self.path}, row {number}: a double quote opens a cell that takes in "
                        f"the next {spanned - 1} lines, which look like rows. Remove that quote, "
                        "or if the cell does span lines, save the table as Parquet or xlsx."
                    )
                if len(row) == self.width:
                    yield row
                elif not "".join(row).strip():
                    yield [None] * self.width
                elif len(row) >= least and not "".join(row[self.width :]).strip():
                    yield (row + [""] * self.width)[: self.width]
                else:
                    raise InputError(
                        f"{self.path}, row {number} has {len(row)} cells where the table has "
                        f"{self.width}. Fix or remove it; a cell that holds "
                        f"{self.separator!r} needs double quotes around it."
                    )
        except csv.Error as error:
            problem = "a double quote is not closed, or has text after it"
            if "limit" in str(error):
                problem = f"a cell is {TOO_LONG}, or a double quote is not closed"
            raise InputError(f"{self.path}, row {number + 1}: {problem}.") from None

    def _swallows_rows(self, row: list[str]) -> bool:
        """Two stray quotes make a well-formed cell of the rows between them.

        Prose has commas too, so the lines must also agree on a column of numbers.
        """
        lines = [x.split(self.separator) for x in re.split("[\r\n]+", self.separator.join(row))]
        if self.width < 2 or any(len(cells) != self.width for cells in lines):
            return False
        columns = zip(*lines, strict=True)
        numbers = any(all(re.fullmatch(r"-?\d[\d.,:/-]*", x) for x in cells) for cells in columns)
        return numbers or self.separator == "\t"


def _needs_care(cells: pa.ChunkedArray) -> bool:
    """A line break within a cell may be a stray quote's doing; ` "a"` is a quoted cell."""
    contents = (bytes(chunk.buffers()[2] or b"") for chunk in cells.chunks)
    return any(
        b"\n" in text or b"\r" in text or (b'"' in text and b' "' in text) for text in contents
    )
