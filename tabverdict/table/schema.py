"""data/schema.yaml: where the table lies, how to read it, and what each column is.

A *typed table* is the Arrow table that results from applying a schema to a file:

    number, boolean   float64, NaN when missing
    time              float64 seconds since 1970 UTC, NaN when missing
    category, text    string, "" when missing
    vector            fixed-size list of float32, NaN when missing
    the target        float64: the value, or the label's index in `Task.classes`

It holds no Arrow nulls, and its columns carry the schema's names.
"""

from pathlib import Path
from typing import Literal

from pydantic import Field

from tabverdict.documents import Document, check, read_yaml
from tabverdict.task import Kind, Label, Task

ColumnType = Literal["number", "boolean", "category", "time", "text", "vector"]
Role = Literal["feature", "target", "id", "ignore", "weight", "incumbent"]


class Files(Document):
    """Paths relative to the schema's folder."""

    table: str
    test: str | None = None


class ReadOptions(Document):
    names: list[str] | None = None
    """Column names for a file without a header row."""
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None


class Target(Document):
    column: str
    task: Kind
    labels: list[Label] = []
    positive: Label | None = None

    def as_task(self) -> Task:
        return Task(self.task, tuple(sorted(self.labels, key=lambda name: name == self.positive)))


class Encoding(Document):
    """How the networks see one column. Whatever is unset follows `features` in params.yaml."""

    scaling: Literal["robust", "standard", "none"] | None = None
    bins: int | None = Field(None, ge=2, le=1024)
    max_tokens: int | None = Field(None, ge=1)
    embedding: int | None = Field(None, ge=1, le=256)


class Column(Document):
    type: ColumnType
    role: Role = "feature"
    available: bool | None = None
    """Is the value known at prediction time? None means that nobody has reviewed it."""
    missing: list[str | float] = []
    """Cell values that stand for missing."""
    required: bool = False
    unique: bool = False
    min: float | None = None
    max: float | None = None
    allowed: list[str] | None = None
    keep_case: bool = False
    """Categories that differ only in letter case are different categories."""
    zone: str | None = None
    """The IANA zone in which times without an offset are read and calendar parts are taken."""
    parts: list[str] | None = None
    """Year, month and day columns from which this time is assembled."""
    size: int | None = Field(None, ge=1)
    """The length of a vector."""
    segment: bool = False
    monotone: Literal["increasing", "decreasing"] | None = None
    encoding: Encoding = Encoding()
    waive: dict[str, str] = {}
    """Audit codes that are accepted for this column, each with its reason."""


class Schema(Document):
    format: Literal[1] = 1
    files: Files
    read: ReadOptions = ReadOptions()
    target: Target
    time: str | None = None
    entity: str | None = None
    columns: dict[str, Column]
    crosses: list[list[str]] = []
    """Category columns whose hashed combination the networks see."""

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

    def column_with(self, role: Role) -> str | None:
        return next((name for name, column in self.columns.items() if column.role == role), None)


def read_schema(path: Path) -> Schema:
    return check(Schema, read_yaml(path), path)
