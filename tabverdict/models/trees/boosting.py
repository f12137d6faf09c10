"""What the LightGBM models share: the data set, the rounds, and the export."""

import re
from typing import Any

import lightgbm
import numpy as np

from tabverdict.arrays import Floats
from tabverdict.features.layout import FEATURES, Layout
from tabverdict.features.store import Matrices
from tabverdict.graph import Graph
from tabverdict.models.learner import RAW, Fit, Job, stopping_point
from tabverdict.models.records import Exported, Recipe
from tabverdict.models.trees.graph import add_trees
from tabverdict.models.trees.medians import laplace_gradients, set_leaves_to_medians
from tabverdict.models.trees.size import SizeGuard, leaf_counts
from tabverdict.progress import progress

BINNING_ROWS = 200_000
"""As many as LightGBM samples by itself."""


def grow_trees(job: Job[Any], options: dict[str, Any], log_link: bool, patience: int | None) -> Fit:
    layout = job.fold.layout
    task, options = job.task, _common_options(job, layout, log_link) | options
    is_forest, constrained = options.get("boosting") == "rf", "monotone_constraints" in options
    # A worker's rows alone would give other medians, and medians would break the constraints.
    leaf_medians = task.loss == "mae" and is_forest and not constrained and job.shards == 1
    own_gradients = task.loss == "mae" and constrained and not is_forest
    if task.loss == "mae" and (is_forest or constrained):
        options["objective"] = "regression"
    rows = job.training(scaled=False)
    target, centre, spread = job.labels()[0], 0.0, 1.0
    # Poisson's curvature has the target's unit, which would leak into the penalties.
    weight = rows.weight / target.mean() if log_link else rows.weight
    if not task.classes and not log_link:
        # LightGBM keeps labels as float32, which would lose small changes beside a large offset.
        centre, spread = float(task.base_prediction(target)[0]), float(target.std()) or 1.0

    def labels(rows: Matrices) -> Floats:
        return np.maximum(rows.target, 0) if log_link else (rows.target - centre) / spread

    bins = None
    if job.shards > 1:
        # LightGBM would bin each column from one worker's rows, which in a table sorted by time
        # know nothing of the other periods' values and categories.
        sampled = job.fold.sample(BINNING_ROWS, job.seed, scaled=False)
        bins = _dataset(sampled, None, layout, options | {"feature_pre_filter": False}).construct()
        options |= {"tree_learner": "data", **job.library_options}
    weighted = None if np.all(weight == 1) else weight
    training = _dataset(
        rows.features, labels(rows), layout, options, weight=weighted, reference=bins
    )
    booster = lightgbm.Booster(options, training)
    gradients = laplace_gradients(labels(rows), weight) if own_gradients else None
    kept = (rows.features, labels(rows), weight) if leaf_medians else None
    del rows
    if scored := job.fold.scored(scaled=False):
        data = _dataset(scored.features, labels(scored), layout, options, reference=training)
        booster.add_valid(data, "scored")

    fit, curves = Fit(), []
    rounds = range(1, job.checkpoints[-1] + 1)
    size = SizeGuard(booster, job.label, len(rounds))
    for number in progress(rounds, job.label, len(rounds), "round", job.line):
        booster.update(fobj=gradients)
        if kept:
            set_leaves_to_medians(booster, *kept)
        if number == 1 or number in job.checkpoints:
            size.check()
        if number not in job.checkpoints:
            continue
        if job.final:
            fit.states[number] = _in_target_units(booster, centre, spread)
        if not scored:
            continue
        if leaf_medians:  # LightGBM's running predictions know nothing of them.
            outputs = np.reshape(booster.predict(scored.features, num_threads=job.threads), (-1, 1))
        else:
            outputs = _current_predictions(booster, len(scored))
        predictions = outputs * spread + centre
        fit.scores[number] = task.scores(predictions)
        if job.selectors is not None:
            losses = task.row_losses(predictions, scored.target)[: job.selectors.shape[1]]
            curves.append(job.selectors @ losses)
            ends = (stopping_point(job.checkpoints, x, patience) for x in np.transpose(curves))
            if None not in ends:
                break
    return fit


def export_trees(text: str, layout: Layout, log_link: bool, recipe: Recipe) -> Exported:
    graph = Graph()
    features = graph.input(FEATURES, np.float64, len(layout.features))
    graph.output(RAW, add_trees(graph, features, text), np.float64, layout.task.width)
    # The trailer lists the thread count, which must not change the file.
    text = text[: text.index("\nparameters:")]
    # Prediction does not need each feature's range, whose ends are single rows' values.
    text = re.sub(
        r"^feature_infos=.*",
        lambda line: re.sub(r"\[\S+", "none", line[0]),
        text,
        flags=re.MULTILINE,
    )
    leaves = leaf_counts(text)
    parameters = sum(2 * count - 1 for count in leaves)
    return Exported(graph.build(), parameters, {"trees": len(leaves), **recipe}, log_link, text)


def _common_options(job: Job[Any], layout: Layout, log_link: bool) -> dict[str, Any]:
    options: dict[str, Any] = {
        "objective": "poisson" if log_link else job.task.objective,
        "num_class": layout.task.width,
        "poisson_max_delta_step": 0.2,
        # At LightGBM's own minimums, a table of a few hundred rows never splits on a category.
        "min_data_per_group": min(100, job.fold.training_rows // 100 + 5),
        "cat_smooth": min(10, job.fold.training_rows // 200 + 1),
        "metric": "None",
        "seed": job.seed,
        "num_threads": job.threads,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    if any(directions := [feature.monotone for feature in layout.features]):
        options["monotone_constraints"] = directions
    return options


def _in_target_units(booster: lightgbm.Booster, centre: float, spread: float) -> str:
    """The model's text, as trees that add up, since LightGBM's explanations take them so."""
    text, offsets = booster.model_to_string(), iter([centre])
    factor = spread / booster.current_iteration() if "\naverage_output\n" in text else spread

    def rescaled(line: re.Match[str]) -> str:
        values = np.array(line[1].split(), float) * factor + next(offsets, 0)
        return "leaf_value=" + " ".join(map(repr, values.tolist()))

    text = re.sub(r"^(average_output|tree_sizes=.*)\n", "", text, flags=re.MULTILINE)
    return re.sub(r"^leaf_value=(.*)", rescaled, text, flags=re.MULTILINE)


def _dataset(
    features: Floats, target: Floats | None, layout: Layout, options: dict[str, Any], **more: Any
) -> lightgbm.Dataset:
    categories = [i for i, feature in enumerate(layout.features) if feature.kind == "category"]
    return lightgbm.Dataset(
        features, target, categorical_feature=categories, params=options, **more
    )


def _current_predictions(booster: lightgbm.Booster, rows: int) -> Floats:
    """LightGBM keeps these up to date as it goes, and shows them only to a metric."""
    shown = []

    def metric(predictions: Floats, _: lightgbm.Dataset) -> tuple[str, float, bool]:
        shown.append(predictions.reshape(rows, -1).copy())
        return "", 0.0, False

    booster.eval_valid(metric)
    return shown[0]
