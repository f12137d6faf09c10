"""The folder that the features stage writes for each fold, and for the final fit."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tabverdict.arrays import Array, Floats, Ints, sample
from tabverdict.features.layout import DENSE, FEATURES, LEVEL, Layout
from tabverdict.io.parquet import read_table, row_groups
from tabverdict.runtime.session import open_session

FINAL = "final"


@dataclass(frozen=True)
class Matrices:
    features: Floats
    codes: Ints
    target: Floats
    weight: Floats

    def __len__(self) -> int:
        return len(self.target)


class FoldData:
    """One fold's graphs and matrices. `scaled` asks for the networks' view of the features."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.layout_file = folder / "layout.json"
        self.preprocessing_file = folder / "preprocessing.onnx"
        self.scaling_file = folder / "scaling.onnx"
        self.training_file = folder / "train.parquet"
        self.validation_file = folder / "validation.parquet"
        self.recombined_file = folder / "recombined.parquet"
        self.level_file = folder / "level.parquet"

    @cached_property
    def layout(self) -> Layout:
        return Layout.load(self.layout_file)

    @cached_property
    def training_rows(self) -> int:
        return int(pq.read_metadata(self.training_file).num_rows)

    @property
    def scaling_graph(self) -> bytes:
        return self.scaling_file.read_bytes()

    def labels(self, validation: bool = False) -> tuple[Floats, Floats]:
        """The target and the weight."""
        path = self.validation_file if validation else self.training_file
        table = read_table(path, ["target", "weight"])
        return table["target"].to_numpy(), table["weight"].to_numpy()

    def units(self) -> tuple[Floats, Floats]:
        """For each validation row, the factor and the offset from its score to the target."""
        ones = np.ones(pq.read_metadata(self.validation_file).num_rows)
        if self.layout.relative is None:
            return ones, 0 * ones
        level = read_table(self.level_file)[LEVEL].to_numpy()
        return (level, 0 * ones) if self.layout.relative == "ratio" else (ones, level)

    def training(self, scaled: bool, rows: slice = slice(None)) -> Matrices:
        return self._read(self.training_file, scaled, np.arange(self.training_rows)[rows])

    def validation(self, scaled: bool) -> Matrices:
        """The final fit has none."""
        return self._read(self.validation_file, scaled)

    def scored(self, scaled: bool) -> Matrices | None:
        """What a fit scores as it goes: any validation rows, and then any recombined rows."""
        files = filter(Path.exists, (self.validation_file, self.recombined_file))
        pieces = [vars(self._read(path, scaled)).values() for path in files]
        return Matrices(*map(np.concatenate, zip(*pieces, strict=True))) if pieces else None

    def sample(self, most: int, seed: int, scaled: bool) -> Floats:
        """The features of some training rows."""
        rows = sample(self.training_rows, most, seed)
        return self._read(self.training_file, scaled, rows).features

    def _read(self, path: Path, scaled: bool, rows: Ints | None = None) -> Matrices:
        """Filled in place from the row groups that hold `rows`, so that they are held only once."""
        session = open_session(self.scaling_graph, threads=1) if scaled else None
        count, start = len(self.layout.features), 0
        whole: list[Array] = []
        with pq.ParquetFile(path) as file:
            rows = np.arange(file.metadata.num_rows) if rows is None else rows
            for table in row_groups(file, rows, file.schema_arrow.names):
                target, weight, *columns = (column.to_numpy() for column in table.columns)
                features = np.array(columns[:count]).T
                if session:
                    (features,) = session.run([DENSE], {FEATURES: np.ascontiguousarray(features)})
                codes = np.array(columns[count:], np.int32).reshape(-1, len(table)).T
                pieces = features, codes, target, weight
                whole = whole or [np.empty((len(rows), *x.shape[1:]), x.dtype) for x in pieces]
                for array, piece in zip(whole, pieces, strict=True):
                    array[start : start + len(table)] = piece
                start += len(table)
        return Matrices(*whole)


def fold_data(root: Path, fold: int | str) -> FoldData:
    return FoldData(root / str(fold))


def write_matrices(path: Path, batches: Iterable[Matrices]) -> None:
    """Each batch becomes a row group, the unit in which rows are read."""
    writer = None
    for batch in batches:
        columns: dict[str, Array] = {"target": batch.target, "weight": batch.weight}
        for prefix, matrix in (("feature", batch.features), ("code", batch.codes)):
            columns |= {f"{prefix}{i}": x for i, x in enumerate(np.asfortranarray(matrix).T)}
        table = pa.table(columns)
        writer = writer or pq.ParquetWriter(
            path, table.schema, use_dictionary=False, write_statistics=False, compression="lz4"
        )
        writer.write_table(table)
    if writer:
        writer.close()
