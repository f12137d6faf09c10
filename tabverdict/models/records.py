"""What training and calibration hand on to the stages that judge the models."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Bools, Floats
from tabverdict.io.documents import Document
from tabverdict.io.files import write_bytes, write_text
from tabverdict.io.parquet import read_table, write_table

if TYPE_CHECKING:
    from onnx import ModelProto

Family = Literal["trees", "network", "blend"]
Recipe = dict[str, str | bool | int | float | None]


class LearningCurve(Document):
    """Out-of-fold log loss, RMSE or MAE, pooled over the folds."""

    unit: Literal["round", "epoch"]
    steps: list[int]
    losses: list[float]
    chosen: int


class Tuning(Document):
    """Both losses are cross-fitted: no row scored a choice that it helped to make."""

    trials: int
    default_loss: float
    tuned_loss: float


class ModelRecord(Document):
    name: str
    family: Family
    recipe: Recipe
    """What was chosen or adapted to the table's size, in words and figures for the page."""
    parameters: int
    settings: int
    """How many keys of params.yaml configure this model."""
    preprocessing: list[str]
    """The kinds of step between raw values and the model."""
    monotone: bool
    """Whether the model honours every declared monotone constraint."""
    log_link: bool = False
    loss: str = ""
    """The metric by which it was stopped and selected."""
    curve: LearningCurve | None = None
    tuning: Tuning | None = None
    libraries: dict[str, str] = {}
    """The versions that trained it, which may be older than those that calibrate it."""
    calibration: str = "none"
    threshold: float | None = None
    coverage: float | None = None
    """The share of true values that a regression model's intervals aim to hold."""
    members: dict[str, float] = {}
    """A blend's weights."""
    sha256: str = ""
    """Of the finished model file, so that later stages rerun when it changes."""

    def save(self, folder: Path) -> None:
        write_text(folder / "record.json", self.model_dump_json(indent=2))

    @classmethod
    def load(cls, folder: Path, /) -> Self:
        return super().load(folder / "record.json")


class Timing(Document):
    """Kept apart from the record, so that a duration never invalidates a model file."""

    seconds: float


@dataclass(frozen=True)
class OutOfFold:
    """Results for `Plan.validation_rows`, of which only `Plan.scored` may be judged."""

    predictions: Floats
    """[seeds, rows, width]. Scores after training, and predictions after calibration."""
    flagged: Bools | None = None
    """[seeds, rows]: whether a binary model decided for the positive label."""
    interval: Floats | None = None
    """[seeds, rows, 2]: a regression model's conformal bounds."""
    quantiles: Floats | None = None
    """[seeds, rows, levels], for those of `Task.quantiles`."""
    uncalibrated: Floats | None = None
    """[seeds, rows, 1]: a binary model's scores, which ranking metrics use."""

    def save(self, folder: Path) -> None:
        columns = {}
        for field in fields(self):
            if (array := getattr(self, field.name)) is not None:
                by_row = np.ascontiguousarray(np.atleast_3d(array).swapaxes(0, 1))
                values = pa.FixedSizeListArray.from_arrays(by_row.ravel(), by_row.shape[2])
                columns[field.name] = pa.FixedSizeListArray.from_arrays(values, len(array))
        write_table(folder / "out_of_fold.parquet", pa.table(columns))

    @classmethod
    def load(cls, folder: Path) -> Self:
        table = read_table(folder / "out_of_fold.parquet")
        arrays = {}
        for name in table.column_names:
            column = table[name].combine_chunks()
            values = column.flatten().flatten().to_numpy(zero_copy_only=False)
            array = values.reshape(len(table), column.type.list_size, -1).swapaxes(0, 1)
            arrays[name] = array[..., 0] if name == "flagged" else array
        return cls(**arrays)


@dataclass(frozen=True)
class Exported:
    graph: ModelProto
    """From the preprocessing graph's outputs to `raw`."""
    parameters: int
    recipe: Recipe
    log_link: bool
    lightgbm_text: str | None = None


@dataclass(frozen=True)
class TrainedModel:
    record: ModelRecord
    out_of_fold: OutOfFold
    recombined: Floats
    """[2, pairs]: a fold model's and the refit's score on a row that neither trained on."""
    graph: bytes
    """It still lacks preprocessing and calibration."""
    lightgbm_text: str | None

    def save(self, folder: Path) -> None:
        self.record.save(folder)
        self.out_of_fold.save(folder)
        write_table(
            folder / "recombined.parquet", pa.table(list(self.recombined), ["fold", "refit"])
        )
        write_bytes(folder / "model.onnx", self.graph)
        if self.lightgbm_text:
            write_text(folder / "lightgbm.txt", self.lightgbm_text)

    @classmethod
    def load(cls, folder: Path) -> Self:
        graph, source = (folder / "model.onnx").read_bytes(), folder / "lightgbm.txt"
        text = source.read_text(encoding="utf-8") if source.exists() else None
        recombined = np.array(read_table(folder / "recombined.parquet").columns)
        return cls(ModelRecord.load(folder), OutOfFold.load(folder), recombined, graph, text)
