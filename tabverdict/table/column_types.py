"""One class for each column type, which owns everything that depends on the type.

A *typed table* is the Arrow table that results from applying a schema to a file:

    number, boolean   float64, NaN when missing
    time              float64 seconds since 1970 UTC, NaN when missing
    category, text    string, "" when missing
    vector            fixed-size list of float32, NaN when missing
    the target        float64: the value, or the label's index in `Task.classes`

It holds no Arrow nulls, and its columns carry the schema's names.
"""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, timedelta, tzinfo
from typing import TYPE_CHECKING, Any, ClassVar, Literal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabverdict.arrays import Array, Bools, Floats
from tabverdict.table.cell_errors import Unreadable
from tabverdict.table.parsing import bulk
from tabverdict.table.parsing.dates import POSIX_LAST_YEAR, assemble_time, read_time, utc_time
from tabverdict.table.parsing.numerals import (
    NOT_FINITE,
    SECONDS,
    bare_number,
    clock_seconds,
    read_number,
    vector_elements,
)
from tabverdict.table.parsing.spelling import BLANKS, EXACT_INT, TRUTHS, spell, tidy, token

if TYPE_CHECKING:
    from tabverdict.table.inference.evidence import Evidence
    from tabverdict.table.schema import ColumnSpec, ReadOptions

Reader = Callable[[Any], Any]
Json = dict[str, Any]
Parsed = tuple[Any, Bools]
"""A column's values, and which of its cells are still to be read one by one."""

NUMBERS, CATEGORIES, TEXTS = "numbers", "categories", "texts"
MAX_TEXT_LENGTH = 2_000
"""Characters of a text that a model reads. The tokenizer pads every row to the longest."""
_FLOAT = re.compile(r"\d{16,}\.0|\d(\.\d+)?[eE]\+(1[1-9]|[2-9]\d)")
_ROUNDED = "a long code that became a float and lost digits; load or save the column as text"
_SCALED = ("encoding.scaling", "encoding.bins")


class ColumnType(ABC):
    """Reach it as `column.handler`. The defaults suit a type that is stored as one float."""

    keys: ClassVar[tuple[str, ...]]
    """Of the schema keys that only some types take, those that this one takes."""
    json_type: ClassVar[Json]
    json_refused: ClassVar[tuple[type, ...]] = (dict, list)
    """Values that a request may not hold for it."""
    feed: ClassVar[str] = NUMBERS
    """The graph input that the column is packed into."""
    drift_measure: ClassVar[str] = "non-zero size"
    blank: Any = math.nan
    """The typed value of a missing cell."""
    arrow_type: pa.DataType = pa.float64()

    def __init__(self, column: ColumnSpec) -> None:
        self.column = column

    @staticmethod
    def infer_keys(evidence: Evidence, na_is_missing: bool) -> Json:
        """The schema keys that `init` fills in from a sample."""
        return {}

    @abstractmethod
    def reader(self, options: ReadOptions) -> Reader:
        """From one raw cell to its typed value, or Unreadable. This defines what a cell means."""

    def read_in_bulk(self, cells: pa.Array, options: ReadOptions) -> Parsed | None:
        """A fast path for plainly written cells, which must agree with `reader`."""
        return None

    def to_arrow(self, values: Any) -> pa.Array:
        return pa.array(values, self.arrow_type)

    def is_missing(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.is_nan(cells)

    def input_reader(self, options: ReadOptions) -> Reader:
        """From one raw cell to what `model_input` would give for it."""
        return self.reader(options)

    def model_input(self, cells: pa.ChunkedArray) -> Array:
        """Typed cells as the graph reads them, [rows, positions]."""
        return cells.to_numpy()[:, None]

    def centre(self, cells: pa.ChunkedArray) -> list[float]:
        """The point from which `magnitudes` measures, where it needs one."""
        return []

    def magnitudes(self, cells: pa.ChunkedArray, centre: Sequence[float]) -> Floats:
        """What drift compares: one number for each cell that is not missing."""
        values = cells.to_numpy()
        return values[~np.isnan(values)]

    def describe_rescaling(self, was: float, now: float) -> str | None:
        return f"its typical {self.drift_measure} is {now:g}, against {was:g} in training"

    def describe_at_most(self, bound: str) -> str:
        """Completes "30% of values ...", where `bound` is such as "below 5" or "at most 5"."""
        return f"have a {self.drift_measure} {bound}"

    def json_schema(self) -> Json:
        return self.json_type | {"description": self.column.type}

    def raw_cells(self, name: str, values: Sequence[Any]) -> Json:
        """The cells that a caller would send, from a typed value at each of its positions."""
        if any(value is None or value != value for value in values):
            return dict.fromkeys(self.column.parts or [name])
        return self._raw_cells(name, values)

    def _raw_cells(self, name: str, values: Sequence[Any]) -> Json:
        return {name: values[0]}

    def _blanks(self) -> frozenset[str]:
        return BLANKS | {token(sentinel).lower() for sentinel in self.column.missing}


class Number(ColumnType):
    keys = ("min", "max", "unit", "monotone", "unique", "segment", *_SCALED)
    json_type: ClassVar[Json] = {"type": ["number", "null"]}
    json_refused = (dict, list, bool)

    @staticmethod
    def infer_keys(evidence: Evidence, na_is_missing: bool) -> Json:
        if evidence.all_numbers:
            return {"missing": evidence.numeric_sentinels()}
        sentinels = evidence.missing_words() + evidence.numeric_sentinels()
        return {"unit": evidence.unit(), "missing": sentinels}

    def reader(self, options: ReadOptions) -> Reader:
        blanks, sentinels, unit = self._blanks(), self._sentinels(), self.column.unit

        def read(cell: Any) -> float:
            if type(cell) is float:
                number = cell
            elif (type(cell) is int and abs(cell) < EXACT_INT) or isinstance(cell, np.floating):
                number = float(cell)
            else:
                # Not `token`, which would take the thousands off 1.000.
                text = tidy(spell(cell)).strip("'")
                if (lowered := text.lower()) in blanks:
                    return math.nan
                if lowered in TRUTHS:
                    return TRUTHS[lowered]
                if unit == SECONDS and (seconds := clock_seconds(text)) is not None:
                    return seconds
                if isinstance(cell, timedelta) and unit not in (None, SECONDS):
                    raise Unreadable(f"a duration; give it as a number of {unit}")
                decimal = options.decimal if isinstance(cell, str) else "."
                number = read_number(bare_number(text, unit), decimal, options.thousands)
            if number in sentinels:
                return math.nan
            if math.isinf(number):
                raise Unreadable(NOT_FINITE)
            return number

        return read

    def read_in_bulk(self, cells: pa.Array, options: ReadOptions) -> Parsed | None:
        if (values := bulk.numbers(cells, options.decimal or ".")) is None:
            return None
        pending = bulk.unread(cells, values)
        if self.column.missing:
            values = np.where(np.isin(values, list(self._sentinels())), np.nan, values)
        return values, pending

    def describe_rescaling(self, was: float, now: float) -> str | None:
        text = super().describe_rescaling(was, now)
        return f"{text}, as if its unit had changed" if was and now else None

    def describe_at_most(self, bound: str) -> str:
        return f"are {bound}"

    def _sentinels(self) -> set[float]:
        numbers = set()
        for sentinel in self.column.missing:
            with suppress(ValueError):
                numbers.add(float(sentinel))
        return numbers


class Boolean(ColumnType):
    keys = ("monotone", "segment")
    json_type: ClassVar[Json] = {"type": ["boolean", "null"]}

    def reader(self, options: ReadOptions) -> Reader:
        meanings = dict.fromkeys(("true", "t", "yes", "y", "1"), 1.0)
        meanings |= dict.fromkeys(("false", "f", "no", "n", "0"), 0.0)
        meanings |= dict.fromkeys(self._blanks(), math.nan)

        def read(cell: object) -> float:
            meaning = meanings.get(token(cell).lower())
            if meaning is None:
                raise Unreadable("not true or false")
            return meaning

        return read

    def describe_rescaling(self, was: float, now: float) -> str | None:
        return None

    def describe_at_most(self, bound: str) -> str:
        return "are false"

    def _raw_cells(self, name: str, values: Sequence[Any]) -> Json:
        return {name: bool(values[0])}


class Time(ColumnType):
    keys = ("zone", "last_year", "parts", "unique", "segment", *_SCALED)
    json_type: ClassVar[Json] = {"type": ["string", "null"], "format": "date-time"}

    @staticmethod
    def infer_keys(evidence: Evidence, na_is_missing: bool) -> Json:
        keys = {"zone": evidence.zone(), "last_year": evidence.last_year()}
        return keys | {"missing": evidence.missing_words()}

    def reader(self, options: ReadOptions) -> Reader:
        """With `parts`, the cell is the sequence of the parts' cells."""
        blanks, zone, order = self._blanks(), self._zone(), options.date_order
        last_year = self.column.last_year or POSIX_LAST_YEAR

        def read(cell: object) -> float:
            text = token(cell)
            return math.nan if text.lower() in blanks else read_time(text, order, zone, last_year)

        def assemble(cells: Any) -> float:
            parts = [token(cell).lower() for cell in cells]
            return assemble_time(parts, zone, last_year) if blanks.isdisjoint(parts) else math.nan

        return assemble if self.column.parts else read

    def read_in_bulk(self, cells: pa.Array, options: ReadOptions) -> Parsed | None:
        values = None if self.column.missing else bulk.times(cells, self.column.zone)
        return None if values is None else (values, bulk.unread(cells, values))

    def _raw_cells(self, name: str, values: Sequence[Any]) -> Json:
        moment = utc_time(values[0])
        if not self.column.parts:
            return {name: moment.isoformat()}
        local = moment.astimezone(self._zone())
        return dict(zip(self.column.parts, local.timetuple(), strict=False))

    def _zone(self) -> tzinfo:
        return ZoneInfo(self.column.zone) if self.column.zone else UTC


class StringType(ColumnType):
    json_type: ClassVar[Json] = {"type": ["string", "null"]}
    blank, arrow_type = "", pa.string()

    def is_missing(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.equal(cells, "")


class Category(StringType):
    """Drift compares the shares of its levels, so it has no magnitudes."""

    keys = (
        *("allowed", "keep_case", "digits", "unique", "segment"),
        *("encoding.max_tokens", "encoding.embedding"),
    )
    feed = CATEGORIES

    @staticmethod
    def infer_keys(evidence: Evidence, na_is_missing: bool) -> Json:
        missing = evidence.missing_texts(na_is_missing)
        return {"missing": missing, "digits": evidence.digits(), "keep_case": evidence.is_cased()}

    def reader(self, options: ReadOptions) -> Reader:
        missing, digits = frozenset(map(token, self.column.missing)), self.column.digits
        is_feature = getattr(self.column, "role", "feature") == "feature"

        def read(cell: object) -> str:
            written = cell if type(cell) is str else spell(cell)
            text = token(written)
            if text in missing:
                return ""
            if is_feature and _FLOAT.fullmatch(written) and _is_rounded(written):
                raise Unreadable(_ROUNDED)
            return text.zfill(digits) if digits and text.isdigit() else text

        return read

    def read_in_bulk(self, cells: pa.Array, options: ReadOptions) -> Parsed | None:
        ids = None if self.column.digits else bulk.ids(cells, self.column.missing)
        return None if ids is None else (ids, np.zeros(len(cells), bool))

    def model_input(self, cells: pa.ChunkedArray) -> Array:
        encoded = cells.combine_chunks().dictionary_encode()  # One Python string for each level.
        return np.array(encoded.dictionary.to_pylist(), object)[encoded.indices.to_numpy(), None]


def _is_rounded(text: str) -> bool:
    """As a spreadsheet writes 1.23457E+11, or as Python writes a float that skips integers."""
    return "E" in text or (float(text) >= EXACT_INT and repr(float(text)) == text)


class FreeText(StringType):
    keys = ("unique", "encoding.max_tokens")
    feed, drift_measure = TEXTS, "length"

    @staticmethod
    def infer_keys(evidence: Evidence, na_is_missing: bool) -> Json:
        return {"missing": evidence.missing_texts(na_is_missing)}

    def reader(self, options: ReadOptions) -> Reader:
        missing = frozenset(map(token, self.column.missing))
        return lambda cell: "" if (text := tidy(spell(cell))) in missing else text

    def input_reader(self, options: ReadOptions) -> Reader:
        read = self.reader(options)
        return lambda cell: read(cell)[:MAX_TEXT_LENGTH]

    def model_input(self, cells: pa.ChunkedArray) -> Array:
        return np.array([text[:MAX_TEXT_LENGTH] for text in cells.to_pylist()], object)[:, None]

    def magnitudes(self, cells: pa.ChunkedArray, centre: Sequence[float]) -> Floats:
        lengths = pc.utf8_length(cells).to_numpy()
        return lengths[lengths > 0].astype(float)


class Vector(ColumnType):
    keys = ("size", *_SCALED)
    json_type: ClassVar[Json] = {
        "type": ["array", "null"],
        "items": {"type": "number", "minimum": -3.4e38, "maximum": 3.4e38},
    }
    json_refused = (dict, bool)
    drift_measure = "distance from the centre"

    def __init__(self, column: ColumnSpec) -> None:
        self.column, self.size = column, column.size or 1
        self.blank = np.full(self.size, np.nan, np.float32)
        self.arrow_type = pa.list_(pa.float32(), self.size)

    @staticmethod
    def infer_keys(evidence: Evidence, na_is_missing: bool) -> Json:
        return {"size": evidence.vector_size() or 1}

    def reader(self, options: ReadOptions) -> Reader:
        blanks, problem = self._blanks(), f"not a list of {self.size} finite numbers"

        def read(cell: object) -> Array:
            if not isinstance(cell, list | tuple | np.ndarray):
                text = token(cell)
                cell = [] if text.lower() in blanks else vector_elements(text)
            try:
                with np.errstate(over="ignore"):
                    vector = np.asarray(cell, np.float64).astype(np.float32)
            except (ValueError, TypeError, OverflowError):
                raise Unreadable(problem) from None
            if vector.shape == (0,):
                return self.blank
            if vector.shape != (self.size,) or np.isinf(vector).any():
                raise Unreadable(problem)
            return vector

        return read

    def read_in_bulk(self, cells: pa.Array, options: ReadOptions) -> Parsed | None:
        return bulk.vectors(cells, self.size)

    def to_arrow(self, values: Any) -> pa.Array:
        return pa.FixedSizeListArray.from_arrays(np.asarray(values, np.float32).ravel(), self.size)

    def is_missing(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.is_nan(pc.list_element(cells, 0))

    def model_input(self, cells: pa.ChunkedArray) -> Array:
        return cells.combine_chunks().flatten().to_numpy().reshape(-1, self.size)

    def centre(self, cells: pa.ChunkedArray) -> list[float]:
        vectors = self.model_input(cells)
        present = vectors[~np.isnan(vectors).any(axis=1)]
        return (present.sum(axis=0, dtype=float) / max(len(present), 1)).tolist()

    def magnitudes(self, cells: pa.ChunkedArray, centre: Sequence[float]) -> Floats:
        distances = np.linalg.norm(self.model_input(cells) - np.array(centre), axis=1)
        return distances[~np.isnan(distances)]

    def json_schema(self) -> Json:
        return super().json_schema() | {"minItems": self.size, "maxItems": self.size}

    def _raw_cells(self, name: str, values: Sequence[Any]) -> Json:
        return {name: list(values)}


TypeName = Literal["number", "boolean", "category", "time", "text", "vector"]
COLUMN_TYPES: dict[TypeName, type[ColumnType]] = {
    "number": Number,
    "boolean": Boolean,
    "category": Category,
    "time": Time,
    "text": FreeText,
    "vector": Vector,
}
