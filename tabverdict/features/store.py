"""The folder that the features stage writes for each fold, and for the final fit."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tabverdict.arrays import Array, Floats, Ints
from tabverdict.features.layout import DENSE, FEATURES, Layout
from tabverdict.io.parquet import read_table
from tabverdict.training.team import Team

FINAL = "final"
Scaler = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Matrices:
    features: Floats
    codes: Ints
    target: Floats
    weight: Floats
    """With a mean of one over the fold's training rows."""

    def __len__(self) -> int:
        return len(self.target)


@dataclass(frozen=True)
class FoldFiles:
    folder: Path

    @property
    def layout_file(self) -> Path:
        return self.folder / "layout.json"

    @property
    def preprocessing(self) -> Path:
        return self.folder / "preprocessing.onnx"

    @property
    def scaling(self) -> Path:
        return self.folder / "scaling.onnx"

    @property
    def train(self) -> Path:
        return self.folder / "train.parquet"

    @property
    def validation(self) -> Path:
        """Absent for the final fit."""
        return self.folder / "validation.parquet"

    @cached_property
    def layout(self) -> Layout:
        return Layout.load(self.layout_file)

    @cached_property
    def training_rows(self) -> int:
        return int(pq.read_metadata(self.train).num_rows)

    def scaler(self) -> Scaler:
        """Turns features into the networks' dense matrix, as the model file will."""
        from tabverdict.runtime.session import open_session

        session = open_session(self.scaling.read_bytes(), threads=1)
        return lambda features: session.run([DENSE], {FEATURES: np.ascontiguousarray(features)})[0]


def fold_files(root: Path, fold: int | str) -> FoldFiles:
    return FoldFiles(root / str(fold))


def write_matrices(path: Path, batches: Iterable[Matrices]) -> None:
    """Each batch becomes a row group, the unit in which workers share the rows."""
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


def row_groups(
    path: Path, scaler: Scaler | None = None, groups: slice = slice(None)
) -> Iterator[Matrices]:
    with pq.ParquetFile(path) as file:
        count = sum(name.startswith("feature") for name in file.schema_arrow.names)
        for number in range(file.num_row_groups)[groups]:
            table = file.read_row_group(number, use_threads=False)
            target, weight, *columns = (column.to_numpy() for column in table.columns)
            features = np.array(columns[:count]).T
            codes = np.array(columns[count:], np.int32).reshape(-1, len(table)).T
            yield Matrices(scaler(features) if scaler else features, codes, target, weight)


def read_matrices(
    path: Path, scaler: Scaler | None = None, groups: slice = slice(None)
) -> Matrices:
    """These row groups in one piece, filled in place so that the whole is held only once."""
    metadata = pq.read_metadata(path)
    rows = sum(metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)[groups])
    whole: list[Array] = []
    start = 0
    for group in row_groups(path, scaler, groups):
        parts = vars(group).values()
        whole = whole or [np.empty((rows, *part.shape[1:]), part.dtype) for part in parts]
        for array, part in zip(whole, parts, strict=True):
            array[start : start + len(group)] = part
        start += len(group)
    return Matrices(*whole)


def read_shard(path: Path, team: Team, scaler: Scaler | None = None) -> Matrices:
    """This worker's equal run of the rows, from the row groups that hold it and no others."""
    metadata = pq.read_metadata(path)
    sizes = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
    edges = np.cumsum([0, *sizes])
    start, stop = (metadata.num_rows * rank // team.size for rank in (team.rank, team.rank + 1))
    first, last = edges.searchsorted(start, "right") - 1, edges.searchsorted(stop)
    groups = read_matrices(path, scaler, slice(first, last))
    own = slice(start - edges[first], stop - edges[first])
    return Matrices(*(array[own] for array in vars(groups).values()))


def read_labels(path: Path) -> tuple[Floats, Floats]:
    """The target and the weight alone."""
    table = read_table(path, ["target", "weight"])
    return table["target"].to_numpy(), table["weight"].to_numpy()
