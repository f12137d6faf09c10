"""The page, its summary for a pull request, and the same curves as DVC plots."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tabverdict.audit.findings import Audit
from tabverdict.models.registry import BASELINE
from tabverdict.report.charts import Axis, in_time_unit, line_chart, time_chart
from tabverdict.report.formatting import METRICS
from tabverdict.report.rendering import TEMPLATES, render
from tabverdict.report.summary_text import model_name, standing_in_words, summary_text
from tabverdict.table.schema import Schema
from tabverdict.verdict.costs import Profile
from tabverdict.verdict.evaluation import Curve, Evaluation
from tabverdict.verdict.forecasts import ACTUAL
from tabverdict.verdict.scoring import AT_THRESHOLD

COLUMNS_SHOWN = 15
CLASSES_SHOWN = 10
COLOURS = 7
"""As many as page.css has."""
WORTHWHILE_TUNING = 0.01
"""Below this relative fall in loss, the page says to stop tuning."""
TRADEOFFS = {
    "precision_recall": "precision_by_recall",
    "value": "value_by_threshold",
    "confidence": "accuracy_by_share_decided",
    "errors": "share_by_error",
}


@dataclass(frozen=True)
class Report:
    schema: Schema
    evaluation: Evaluation
    profile: Profile
    audit: Audit

    def page(self) -> str:
        return self._render("report.html")

    def summary(self) -> str:
        return self._render("report.md")

    def plots(self) -> dict[str, list[dict[str, float | str]]]:
        """Each plot's records, by its path under reports/plots. dvc.yaml names their fields."""
        plots: dict[str, list[dict[str, float | str]]] = {}

        def add(folder: str, curves: dict[str, Curve], across: str, up: str) -> None:
            for name, curve in curves.items():
                pairs = zip(curve.x, curve.y, strict=True)
                plots[f"{folder}/{name}.json"] = [{across: x, up: y} for x, y in pairs]

        for kind, title in TRADEOFFS.items():
            add(f"tradeoffs/{title}", self.evaluation.curves.get(kind, {}), "x", "y")
        add("reliability", self.evaluation.curves["reliability"], "predicted", "observed")
        add("learning", self._learning(), "step", "loss")
        plots["importance.json"] = [
            {"column": column, "share": share} for column, share in self._importance()
        ]
        return plots

    def _learning(self) -> dict[str, Curve]:
        return {
            name: Curve(x=list(record.curve.steps), y=record.curve.losses)
            for name, record in self.evaluation.records.items()
            if record.curve is not None
        }

    def _series(self, model: str) -> str:
        """The class that colours a model, by its place among the records."""
        records = self.evaluation.records
        if model == ACTUAL:
            return "series-actual"
        if model not in records:
            return "series-reference"
        if records[model].family == "blend":
            return "series-blend"
        return f"series-{list(records).index(model) % COLOURS}"

    def _importance(self) -> list[tuple[str, float]]:
        importance = self.profile.importance[self.evaluation.ruling.champion]
        return sorted(importance.items(), key=lambda item: -item[1])[:COLUMNS_SHOWN]

    def _confusion(self) -> tuple[list[str], list[list[float]]] | None:
        """Labels and matrix. Past what a page can hold, the rarer classes are pooled."""
        if self.evaluation.confusion is None:
            return None
        matrix = np.array(self.evaluation.confusion)
        labels = list(map(str, self.schema.task.classes))
        if len(labels) > CLASSES_SHOWN + 1:
            common = np.argsort(-matrix.sum(axis=1), kind="stable")[:CLASSES_SHOWN]
            pools = np.eye(len(labels))[common]
            pools = np.vstack([pools, 1 - pools.sum(axis=0)])
            matrix = pools @ matrix @ pools.T
            labels = [*(labels[i] for i in common), f"({len(labels) - CLASSES_SHOWN} more)"]
        return labels, matrix.tolist()

    def _render(self, template: str) -> str:
        evaluation, comparison = self.evaluation, self.evaluation.comparison
        ruling = evaluation.ruling
        ends = [end for gain in comparison.gains.values() for end in (gain.low, gain.high)]
        return render(
            TEMPLATES / template,
            schema=self.schema,
            task=self.schema.task,
            evaluation=evaluation,
            comparison=comparison,
            ruling=ruling,
            metric=comparison.metric,
            profile=self.profile,
            audit=self.audit,
            text=summary_text(evaluation),
            baseline=BASELINE,
            at_threshold=AT_THRESHOLD,
            # The model that the first sheet sets the champion against.
            rival=ruling.challenger if ruling.champion == BASELINE else BASELINE,
            meanings={name: meaning for name, (_, meaning) in METRICS.items()},
            gain_axis=Axis.over([0, *ends, *ruling.margins.values()], 0, 100, percent=True),
            aim=evaluation.records[ruling.champion].coverage,
            learning=self._learning(),
            importance=self._importance(),
            confusion=self._confusion(),
            columns_shown=COLUMNS_SHOWN,
            model_name=model_name,
            series=self._series,
            standing=partial(standing_in_words, ruling),
            worthwhile_tuning=WORTHWHILE_TUNING,
            line_chart=line_chart,
            time_chart=time_chart,
            in_time_unit=in_time_unit,
            has_dates=(time := self.schema.time) and self.schema.columns[time].type == "time",
        )
