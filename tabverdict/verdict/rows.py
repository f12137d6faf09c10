"""The rows on which models are judged, and the metric that judges them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tabverdict.arrays import Floats, Ints
from tabverdict.calibration.settings import DecisionSettings
from tabverdict.calibration.threshold import check_decision, outcome_values
from tabverdict.errors import InputError
from tabverdict.table.schema import Schema
from tabverdict.task import Task
from tabverdict.verdict.settings import VerdictSettings


@dataclass(frozen=True)
class Rows:
    task: Task
    target: Floats
    weight: Floats
    values: Floats | None = None
    """[rows, 4], as `decision.outcome_values` gives them."""
    groups: Ints | None = None
    """Each row's entity, where the rows of one entity are not independent."""
    times: Floats | None = None
    """Each row's time, where rows that are close in time are not independent."""

    @classmethod
    def of(
        cls,
        schema: Schema,
        decision: DecisionSettings,
        table: pa.Table,
        groups: Ints | None = None,
        times: Floats | None = None,
    ) -> "Rows":
        """From a typed table that holds `needed_columns`."""
        target = table[schema.target.column].to_numpy()
        weights = schema.column_with("weight")
        weight = np.ones(len(target)) if weights is None else table[weights].to_numpy()
        if not weight.any():
            raise InputError(f"The weight {weights!r} is zero in every row that is to be scored.")
        values = outcome_values(decision, schema, table)
        return cls(schema.task, target, weight, values, groups, times)

    def take(self, positions: Ints) -> "Rows":
        return Rows(
            self.task,
            self.target[positions],
            self.weight[positions],
            None if self.values is None else self.values[positions],
            None if self.groups is None else self.groups[positions],
            None if self.times is None else self.times[positions],
        )


def judging_metric(settings: VerdictSettings, decision: DecisionSettings, schema: Schema) -> str:
    """Resolve `verdict.metric`, and refuse settings that do not fit the table."""
    check_decision(decision, schema)
    judges = schema.task.judges
    if settings.metric == "auto":
        return "value" if decision.has_values else judges[0]
    if settings.metric not in judges:
        raise InputError(
            f"params.yaml: verdict.metric is {settings.metric}, which does not fit a "
            f"{schema.task.kind} target. Choose from auto, {', '.join(judges)}."
        )
    if settings.metric == "value" and not decision.has_values:
        raise InputError(
            "params.yaml: verdict.metric is value, but decision.value gives no outcome a value."
        )
    return settings.metric
