"""data/schema.yaml: where the table lies, how to read it, and what each column is."""

from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, field_validator, model_validator

from tabverdict.errors import suggest
from tabverdict.io.documents import Document, check, read_yaml
from tabverdict.table.column_types import COLUMN_TYPES, ColumnType, TypeName
from tabverdict.table.durations import Duration, length
from tabverdict.task import Kind, Label, Task, make_task, quantile_column

MAX_COLUMNS = 10_000
MAX_CLASSES = 1_000
MAX_VECTOR_SIZE = 16_384

Role = Literal["feature", "target", "id", "ignore", "weight", "incumbent"]


def _as_text(value: object) -> object:
    return value if value is None or isinstance(value, list | dict) else str(value)


Text = Annotated[str, BeforeValidator(_as_text)]
"""A name or a cell's value, which YAML may have taken for a number or a date."""

_TYPED_KEYS = dict.fromkeys(key for kind in COLUMN_TYPES.values() for key in kind.keys)


class Files(Document):
    """Paths relative to the schema's folder."""

    table: str
    test: str | None = None

    @field_validator("table", "test")
    @classmethod
    def _lies_in_the_folder(cls, name: str | None) -> str | None:
        if name is not None and (Path(name).is_absolute() or ".." in Path(name).parts):
            raise ValueError("must lie in the schema's folder, where DVC notices its changes")
        return name


class ReadOptions(Document):
    names: list[Text] | None = None
    """Column names for a file without a header row."""
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    thousands: bool = True
    """With a decimal comma, 1.125 is over a thousand. If false, it is refused as unclear."""
    sheet: Text | None = None
    encoding: str | None = None
    """Of a text file that is not UTF-8."""
    test_encoding: str | None = None
    """Of the test table, where it differs."""

    def for_test(self) -> Self:
        encoding = self.test_encoding or self.encoding
        return self.model_copy(update={"encoding": None if encoding == "utf-8" else encoding})

    @field_validator("encoding", "test_encoding")
    @classmethod
    def _is_known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError("unknown encoding") from None
        return encoding


class Target(Document):
    column: Text
    task: Kind
    labels: list[Label] = Field(default=[], max_length=MAX_CLASSES)
    positive: Label | None = None
    quantiles: list[Annotated[float, Field(gt=0, lt=1)]] = Field(default=[], max_length=99)

    @model_validator(mode="after")
    def _labels_fit_the_task(self) -> Self:
        count = len(self.labels)
        if len(set(map(str, self.labels))) < count:
            raise ValueError("labels lists a label twice")
        if self.task == "regression" and count:
            raise ValueError("a regression target has no labels; remove them")
        if self.task == "multiclass" and count < 2:
            raise ValueError("labels must list every class")
        if self.task == "binary" and count != 2:
            raise ValueError(f"labels must list the two classes of a binary target, not {count}")
        if self.task == "binary" and self.positive not in self.labels:
            raise ValueError(f"positive must be {self.labels[0]!r} or {self.labels[1]!r}")
        if self.task != "binary" and self.positive is not None:
            raise ValueError("only a binary target has a positive label; remove it")
        if self.task != "regression" and self.quantiles:
            raise ValueError("only a regression target has quantiles; remove them")
        if len(set(map(quantile_column, self.quantiles))) < len(self.quantiles):
            raise ValueError("quantiles lists a level twice")
        return self

    def as_task(self) -> Task:
        classes = sorted(self.labels, key=lambda name: name == self.positive)
        return make_task(self.task, classes, self.quantiles)


class Encoding(Document):
    """How the networks see one column. Whatever is unset follows `features` in params.yaml."""

    scaling: Literal["robust", "standard", "none"] | None = None
    bins: int | None = Field(default=None, ge=2, le=1024)
    max_tokens: int | None = Field(default=None, ge=1)
    embedding: int | None = Field(default=None, ge=1, le=256)


class ColumnSpec(Document):
    """How a column's cells are read. Model files store this, so a new key needs a new format."""

    type: TypeName
    missing: list[Text] = []
    """Cell values that stand for missing."""
    unit: str | None = None
    """Text such as $ or kg that may stand before or after a number. `seconds` admits 1:08:01."""
    digits: int | None = Field(default=None, ge=1, le=100)
    """The length of a code of digits, to which leading zeros are restored."""
    keep_case: bool = False
    """Categories that differ only in letter case are different categories."""
    zone: str | None = None
    """The IANA zone in which times without an offset are read and calendar parts are taken."""
    last_year: int | None = Field(default=None, ge=100, le=9999)
    """The latest year that two digits can stand for. Unset, it is 2068, as in POSIX."""
    parts: list[Text] | None = Field(default=None, min_length=2, max_length=4)
    """Year, month and perhaps day and hour columns from which this time is assembled."""
    size: int | None = Field(default=None, ge=1, le=MAX_VECTOR_SIZE)
    """The length of a vector."""

    @field_validator("zone")
    @classmethod
    def _is_known_zone(cls, zone: str | None) -> str | None:
        try:
            return zone and ZoneInfo(zone).key
        except (KeyError, ValueError, OSError):
            raise ValueError("not an IANA time zone such as Europe/Berlin") from None

    @property
    def handler(self) -> ColumnType:
        return COLUMN_TYPES[self.type](self)


class Column(ColumnSpec):
    """Adds what only validation and training need."""

    role: Role = "feature"
    available: bool | None = None
    """Is the value known at prediction time? None means that nobody has reviewed it."""
    required: bool = False
    unique: bool = False
    min: float | None = None
    max: float | None = None
    allowed: list[Text] | None = None
    segment: bool = False
    monotone: Literal["increasing", "decreasing"] | None = None
    encoding: Encoding = Encoding()
    waive: dict[str, str] = {}
    """Audit codes that are accepted for this column, each with its reason."""

    @model_validator(mode="after")
    def _keys_fit_the_type(self) -> Self:
        for key in _TYPED_KEYS:
            value = attrgetter(key)(self)
            if value is not None and value is not False and key not in self.handler.keys:
                types = [name for name, kind in COLUMN_TYPES.items() if key in kind.keys]
                raise ValueError(f"{key} is for type {' or '.join(types)}, not {self.type}")
        if self.type == "vector" and self.size is None:
            raise ValueError("a vector needs its size")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        if self.role in ("weight", "incumbent") and self.type not in ("number", "boolean"):
            raise ValueError(f"role {self.role} needs type number")
        if not all(reason.strip() for reason in self.waive.values()):
            raise ValueError("waive needs a reason for each code")
        return self


class HistoryFeature(Document):
    """A number that sums up the earlier rows with the same keys."""

    stat: Literal["last", "mean", "sum", "count", "elapsed", "lead"]
    of: Text | None = None
    """The column to sum up. Unset, it is the target."""
    by: list[Text] | None = None
    """The keys. Unset, they are the series'. With none, all rows count."""
    window: Duration | None = None
    """Unset, it is all of the past."""
    lag: int = Field(default=1, ge=1)
    """For `last`, how many values back."""
    season: Duration | None = None
    """Centres the window on the row's own point in the latest season that is known."""
    level: bool = False
    """Models predict the target relative to this feature."""

    @property
    def reads_values(self) -> bool:
        return self.stat in ("last", "mean", "sum")

    @model_validator(mode="after")
    def _keys_fit_the_stat(self) -> Self:
        if self.stat not in ("mean", "sum", "count") and (self.window or self.season):
            raise ValueError("window and season are for mean, sum and count")
        if any(x is not None and not length(x) for x in (self.window, self.season)):
            raise ValueError("a window or season cannot be zero")
        if self.season and not self.window:
            raise ValueError("a season needs a window")
        if self.lag != 1 and self.stat != "last":
            raise ValueError("lag is for the stat last")
        if self.of is not None and not self.reads_values:
            raise ValueError("of is for last, mean and sum")
        return self


class Schema(Document):
    format: Literal[1, 2] = 2
    files: Files
    read: ReadOptions = ReadOptions()
    target: Target
    time: Text | None = None
    entity: Text | None = None
    series: list[Text] = []
    """The columns that tell apart what is followed through time."""
    horizon: Duration | None = None
    """The longest lead from the end of the history to a predicted row."""
    history: dict[Text, HistoryFeature] = {}
    columns: dict[Text, Column] = Field(max_length=MAX_COLUMNS + 1)
    crosses: list[list[Text]] = []
    """Category columns whose hashed combination the networks see."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if problem := next(self._disagreements(), None):
            raise ValueError(problem)
        return self

    def _disagreements(self) -> Iterator[str]:
        target, columns = self.target.column, self.columns
        references = [("target.column", target), ("time", self.time), ("entity", self.entity)]
        references += [("crosses", name) for cross in self.crosses for name in cross]
        references += [("series", name) for name in self.series]
        for entry, feature in self.history.items():
            references += [(f"history.{entry}.by", key) for key in feature.by or []]
        for key, name in references:
            if name is not None and name not in columns:
                yield f"{key}: {name!r} is not among the columns.{suggest(name, columns)}"
            if key != "target.column" and name == target:
                yield f"{key}: {name!r} is the target"
        for name, column in columns.items():
            if (column.role == "target") != (name == target):
                yield f"columns.{name}.role: only target.column, {target!r}, has the role target"
            if column.role in ("weight", "incumbent") and name != self.column_with(column.role):
                yield f"columns.{name}.role: only one column can be the {column.role}"
            if column.monotone and self.target.task == "multiclass":
                yield f"columns.{name}.monotone: several classes have no direction; remove it"
            if column.role == "incumbent" and self.target.task == "multiclass":
                yield f"columns.{name}.role: one score cannot rank several classes; use ignore"
            if column.segment and name == target and self.target.task != "regression":
                yield f"columns.{name}.segment: results are already given by class; remove it"
            for part in column.parts or []:
                hidden = part in columns and columns[part].available is False
                if name in self.features and (hidden or part == target):
                    yield f"columns.{name}.parts: {part!r} is not known at prediction time"
        if self.target.task == "regression" and columns[target].type != "number":
            yield f"columns.{target}.type: a regression target must be a number"
        if self.time is not None and columns[self.time].type not in ("time", "number"):
            yield f"time: {self.time!r} must have type time or number"
        if self.entity is not None and columns[self.entity].type not in ("category", "number"):
            yield f"entity: {self.entity!r} must have type category or number"
        for cross in self.crosses:
            if len(set(cross)) < 2 or any(columns[name].type != "category" for name in cross):
                yield f"crosses: {cross} must name two or more columns of type category"
        yield from self._history_disagreements()

    def _history_disagreements(self) -> Iterator[str]:
        if self.time is None:
            if self.series or self.history or self.horizon is not None:
                yield "time: a series, a horizon and history features need a time column"
            return
        columns, target = self.columns, self.target.column
        durations = [("horizon", self.horizon)]
        keys = [("series", name) for name in self.series]
        for name, feature in self.history.items():
            place, of = f"history.{name}", feature.of or target
            durations += [(f"{place}.window", feature.window), (f"{place}.season", feature.season)]
            keys += [(f"{place}.by", key) for key in feature.by or []]
            if name in columns:
                yield f"{place}: a column has this name already"
            if of not in columns:
                yield f"{place}.of: {of!r} is not among the columns.{suggest(of, columns)}"
            numeric = (
                self.task.width == 1 if of == target else columns[of].type in ("number", "boolean")
            )
            if feature.reads_values and not numeric:
                yield f"{place}.of: {of!r} is no number, boolean or binary target"
            is_level = feature.stat in ("last", "mean") and of == target and not self.task.classes
            if feature.level and not is_level:
                yield f"{place}.level: it must be a last value or a mean of a regression target"
        if sum(feature.level for feature in self.history.values()) > 1:
            yield "history: only one feature can be the level"
        if self.horizon is not None and not length(self.horizon):
            yield "horizon: it must be above zero, or null for none"
        is_date = columns[self.time].type == "time"
        for place, duration in durations:
            if duration is not None and isinstance(duration, str) != is_date:
                form = "with a unit, as in 8w" if is_date else "as a plain number"
                yield f"{place}: give it {form}, to fit {self.time!r}"
        for place, key in keys:
            if columns[key].type not in ("category", "number") or columns[key].available is False:
                yield f"{place}: {key!r} must be a category or number that is known when predicting"

    @property
    def task(self) -> Task:
        return self.target.as_task()

    @property
    def features(self) -> dict[str, Column]:
        """The only columns that a model may see."""
        return {
            name: column
            for name, column in self.columns.items()
            if column.role == "feature" and column.available is not False
        }

    @property
    def inputs(self) -> dict[str, Column]:
        """What a model's graph takes: the features, and then the history features."""
        return self.features | dict.fromkeys(self.history, Column(type="number"))

    @property
    def lead(self) -> str | None:
        """The history feature that tells a model how far ahead it predicts."""
        return next((name for name, x in self.history.items() if x.stat == "lead"), None)

    def column_with(self, role: Role) -> str | None:
        return next((name for name, column in self.columns.items() if column.role == role), None)


def read_schema(path: Path) -> Schema:
    return check(Schema, read_yaml(path), path)
