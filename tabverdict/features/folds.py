"""Fit one fold's preprocessing, and run its graph to make that fold's matrices."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Ints, sample
from tabverdict.features.layout import CODES, FEATURES, LEVEL, Layout
from tabverdict.features.level import fit_level, relative, relative_to
from tabverdict.features.preprocessing import fit_preprocessing
from tabverdict.features.scaling import fit_scaling
from tabverdict.features.settings import FeatureSettings
from tabverdict.features.store import FoldData, Matrices, write_matrices
from tabverdict.features.training_rows import TrainingRows
from tabverdict.graph import serialised
from tabverdict.io.parquet import write_table
from tabverdict.runtime.feeds import pack
from tabverdict.runtime.session import Scorer, open_session
from tabverdict.split.plan import Fold

ROW_GROUP_CELLS, ROW_GROUP_ROWS = 4_000_000, 32_768
SCALING_CELLS, SCALING_ROWS = 10_000_000, 100_000
RECOMBINED_ROWS = (4_000, 40_000)


def write_fold(
    files: FoldData,
    training: TrainingRows,
    validation: pa.Table,
    fold: Fold,
    settings: FeatureSettings,
) -> None:
    """`validation` holds the development rows as they are when they are not trained on."""
    schema, columns, seed = training.schema, training.columns, training.seed
    average = schema.task.base_prediction(training.labels, training.weight)
    if level := fit_level(training):
        training = relative_to(level, training)
    fitted = fit_preprocessing(training, settings, level)
    features, graph = fitted.features, serialised(fitted.graph.build(), "Preprocessing")
    scorer = Scorer(open_session(graph, threads=1), columns, threads=1)
    outputs = [FEATURES, CODES] if fitted.code_blocks else [FEATURES]
    target, weight = schema.target.column, schema.column_with("weight")
    step = min(ROW_GROUP_ROWS, max(ROW_GROUP_CELLS // len(features), 1))

    def transform(table: pa.Table) -> Matrices:
        values, *codes = scorer.run(pack(table, columns), outputs)
        labels = table[target].to_numpy()
        return Matrices(
            values,
            codes[0].astype(np.int32) if codes else np.empty((len(table), 0), np.int32),
            relative(level.form, labels, level.of(table)) if level else labels,
            table[weight].to_numpy() if weight else np.ones(len(table)),
        )

    scaling_rows = min(SCALING_ROWS, SCALING_CELLS // len(features))
    for_scaling = np.zeros(len(training), bool)
    for_scaling[sample(len(training), scaling_rows, seed)] = True
    sampled = []

    def training_batches() -> Iterator[Matrices]:
        for start in range(0, len(training), step):
            span = slice(start, start + step)
            batch, column = transform(training.table(span)), 0
            for block in fitted.blocks:
                end = column + len(block.features)
                if block.out_of_fold is not None:
                    batch.features[:, column:end] = block.out_of_fold[span]
                column = end
            sampled.append(batch.features[for_scaling[span]])
            yield replace(batch, target=training.labels[span], weight=training.weight[span])

    files.folder.mkdir(parents=True)
    files.preprocessing_file.write_bytes(graph)
    write_matrices(files.training_file, training_batches())
    batches = np.split(fold.validation, range(step, len(fold.validation), step))
    write_matrices(
        files.validation_file, (transform(validation.take(x)) for x in batches if len(x))
    )
    if level and len(fold.validation):
        levels = level.of(validation.select(level.sources).take(fold.validation))
        write_table(files.level_file, pa.table({LEVEL: levels}))
    # Only a threshold is sensitive to how far the refit's scores spread.
    if schema.task.kind == "binary":
        novel = recombined(validation, training.plan.validation_rows, seed)
        starts = range(0, len(novel), step)
        write_matrices(files.recombined_file, (transform(novel.slice(x, step)) for x in starts))

    scaling = fit_scaling(np.asfortranarray(np.vstack(sampled)), features, columns, settings)
    files.scaling_file.write_bytes(scaling.graph.SerializeToString())
    layout = Layout(
        kind=schema.task.kind,
        classes=schema.task.classes,
        log_link=training.log_link,
        relative=level.form if level else None,
        average=average.tolist(),
        features=features,
        codes=[code for block in fitted.code_blocks for code in block.codes],
        curved=scaling.curved,
        steps=list(dict.fromkeys(block.step for block in fitted.blocks)),
        network_steps=scaling.steps + [block.step for block in fitted.code_blocks],
        min_count=settings.min_count,
    )
    files.layout_file.write_text(layout.model_dump_json(), encoding="utf-8")


def recombined(development: pa.Table, rows: Ints, seed: int) -> pa.Table:
    """Plausible rows that no model has trained on: each takes its cells from two real ones."""
    random = np.random.default_rng(seed)
    first = random.permutation(rows)[: np.clip(len(rows) // 5, *RECOMBINED_ROWS)]
    parents = development.take(first)
    own = np.arange(len(first))
    columns = [x.take(own - random.integers(2, size=len(own)) * (own > 0)) for x in parents.columns]
    return pa.table(columns, schema=parents.schema)
