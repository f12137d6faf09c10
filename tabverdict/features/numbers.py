"""Numbers and booleans, times as seconds, and vectors' elements, all as they are."""

import numpy as np

from tabverdict.arrays import pooled_quantiles
from tabverdict.features.blocks import Block, Preprocessing
from tabverdict.features.layout import LEVEL, Feature
from tabverdict.features.level import target_averages
from tabverdict.runtime.feeds import NUMBERS, input_layout
from tabverdict.table.schema import Column

RECENT_SHARE = 0.1
EARLIEST = -1e15


def add_features(fitting: Preprocessing) -> None:
    names = input_layout(fitting.training.columns)[NUMBERS]
    features = [_feature(name, fitting.training.columns[name]) for name in names]
    graph, values = fitting.graph, _cap_recent_times(fitting, names)
    if level := fitting.level:
        value = level.add_to(graph, fitting.numbers_of(*level.sources))
        graph.output(LEVEL, value, np.float64, 1)
        # The level itself stays as it is, and tells of the series' size.
        averages = np.isin(names, target_averages(fitting.training)) & (
            np.array(names) != level.sources[0]
        )
        relative = graph.op("Div" if level.form == "ratio" else "Sub", values, value)
        values = graph.op("Where", averages, relative, values) if averages.any() else values
    fitting.blocks.append(Block("raw numbers", values, features))


def _feature(name: str, column: Column) -> Feature:
    return Feature(
        sources=[name],
        kind="time" if column.type == "time" else "derived" if column.size else "number",
        monotone=0 if column.monotone is None else 1 if column.monotone == "increasing" else -1,
    )


def _cap_recent_times(fitting: Preprocessing, names: list[str]) -> str:
    """Make the latest training times, and all later ones, one value.

    Every future row lies past the last split on time. Uncapped, all of them would inherit the
    noise of the last few days.
    """
    graph, time = fitting.graph, fitting.training.schema.time
    if time not in names:
        return NUMBERS
    recent = pooled_quantiles(
        fitting.training.numbers(time), 1 - RECENT_SHARE, fitting.settings.min_count
    )
    # Within one year, the day of the year takes the time's place.
    cap = EARLIEST if fitting.training.covers_one_year else recent
    caps = np.where(np.array(names) == time, cap, np.inf)
    return graph.op("Where", graph.op("Greater", NUMBERS, caps), caps, NUMBERS)
