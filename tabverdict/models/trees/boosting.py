"""What the LightGBM models share: the data set, the rounds, and the export."""

import re
from typing import Any

import lightgbm
import numpy as np

from tabverdict.arrays import Floats
from tabverdict.features.layout import FEATURES, Layout
from tabverdict.graph import Graph
from tabverdict.models.learner import RAW, Fit, Job, best_checkpoint
from tabverdict.models.records import Exported, Recipe
from tabverdict.models.trees.graph import add_trees
from tabverdict.models.trees.size import SizeGuard, leaf_counts
from tabverdict.progress import progress

PATIENCE_SHARE = 0.25
"""Patience grows with the best round, since a long fit's curve is flat and noisy."""
BINNING_ROWS = 200_000
"""As many as LightGBM samples by itself."""


def grow_trees(job: Job[Any], options: dict[str, Any], log_link: bool, patience: int | None) -> Fit:
    layout = job.fold.layout
    task, options = layout.task, _common_options(job, layout, log_link) | options
    rows = job.training(scaled=False)
    # Poisson's curvature has the target's unit, which would leak into the penalties.
    weight = rows.weight / job.labels()[0].mean() if log_link else rows.weight
    bins = None
    if job.shards > 1:
        # LightGBM would bin each column from one worker's rows, which in a table sorted by time
        # know nothing of the other periods' values and categories.
        sampled = job.fold.sample(BINNING_ROWS, job.seed, scaled=False)
        bins = _dataset(sampled, None, layout, options | {"feature_pre_filter": False}).construct()
        options |= {"tree_learner": "data", **job.library_options}
    weighted = None if np.all(weight == 1) else weight
    training = _dataset(
        rows.features, rows.target, layout, options, weight=weighted, reference=bins
    )
    booster = lightgbm.Booster(options, training)
    del rows
    if not job.final:
        valid = job.fold.validation(scaled=False)
        scored = _dataset(valid.features, valid.target, layout, options, reference=training)
        booster.add_valid(scored, "validation")

    fit, losses = Fit(), []
    rounds = range(1, job.checkpoints[-1] + 1)
    size = SizeGuard(booster, job.label, len(rounds))
    for number in progress(rounds, job.label, len(rounds), "round", job.line):
        booster.update()
        if number == 1 or number in job.checkpoints:
            size.check()
        if number not in job.checkpoints:
            continue
        if job.final:
            fit.states[number] = booster.model_to_string()
            continue
        predictions = _validation_predictions(booster, len(valid))
        fit.scores[number] = task.scores(predictions)
        losses.append(float(valid.weight @ task.row_losses(predictions, valid.target)))
        best = job.checkpoints[best_checkpoint(np.array(losses))]
        if job.may_stop_early and patience and number - best >= patience + PATIENCE_SHARE * best:
            break
    return fit


def export_trees(text: str, layout: Layout, log_link: bool, recipe: Recipe) -> Exported:
    graph, text = Graph(), _as_sum(text)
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
        "objective": "poisson" if log_link else layout.task.objective,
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


def _as_sum(text: str) -> str:
    """Move a forest's averaging into its leaves, since LightGBM's explanations add trees up."""
    if "\naverage_output\n" not in text:
        return text
    rounds = lightgbm.Booster(model_str=text).current_iteration()

    def divided(line: re.Match[str]) -> str:
        return "leaf_value=" + " ".join(repr(float(value) / rounds) for value in line[1].split())

    text = re.sub(r"^(average_output|tree_sizes=.*)\n", "", text, flags=re.MULTILINE)
    return re.sub(r"^leaf_value=(.*)", divided, text, flags=re.MULTILINE)


def _dataset(
    features: Floats, target: Floats | None, layout: Layout, options: dict[str, Any], **more: Any
) -> lightgbm.Dataset:
    categories = [i for i, feature in enumerate(layout.features) if feature.kind == "category"]
    return lightgbm.Dataset(
        features, target, categorical_feature=categories, params=options, **more
    )


def _validation_predictions(booster: lightgbm.Booster, rows: int) -> Floats:
    """LightGBM keeps these up to date as it goes, and shows them only to a metric."""
    shown = []

    def metric(predictions: Floats, _: lightgbm.Dataset) -> tuple[str, float, bool]:
        shown.append(predictions.reshape(rows, -1).copy())
        return "", 0.0, False

    booster.eval_valid(metric)
    return shown[0]
