"""Small models with history features, trained once by the real stages."""

from contextlib import chdir
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from tests.projects import workspace
from tests.stages import lay_table, roster, run_stages

START = pd.Timestamp("2021-01-04")
WEEKS, DAYS = 80, 120
SALES_HISTORY = {
    "last": {"stat": "last"},
    "month": {"stat": "mean", "window": "4w", "level": True},
    "season": {"stat": "mean", "window": "3w", "season": "13w"},
    "spent": {"stat": "sum", "of": "price", "by": ["store"]},
    "rows": {"stat": "count"},
    "elapsed": {"stat": "elapsed"},
    "lead": {"stat": "lead"},
}
PAYMENTS_HISTORY = {
    "rate": {"stat": "mean", "window": "14d"},
    "spent": {"stat": "sum", "of": "amount", "window": "2d"},
    "elapsed": {"stat": "elapsed"},
}


def sales(first=0, stop=WEEKS):
    """A weekly panel. `store` is a key and no feature."""
    rng = np.random.default_rng(0)
    week, store, item = (x.ravel() for x in np.mgrid[: 2 * WEEKS, :4, :5])
    price = rng.uniform(1, 2, len(week)).round(2)
    size = rng.uniform(10, 50, (4, 5))[store, item]
    frame = pd.DataFrame(
        {
            "week": START + pd.to_timedelta(7 * week, "D"),
            "store": np.array(["north", "south", "east", "west"])[store],
            "item": item,
            "price": price,
            "y": (size - 5 * price + rng.normal(size=len(week))).round(2),
        }
    )
    return frame[(week >= first) & (week < stop)].reset_index(drop=True)


def payments(first=0, stop=DAYS):
    """Irregular events, whose labels are words and are known three days late."""
    rng = np.random.default_rng(0)
    day, card = np.sort(rng.uniform(0, 2 * DAYS, 4000)), rng.integers(0, 12, 4000)
    frame = pd.DataFrame(
        {
            "at": START + pd.to_timedelta((day * 86_400).round(), "s"),
            "card": [f"c{x}" for x in card],
            "amount": rng.uniform(1, 90, len(day)).round(2),
            "y": np.where(rng.random(len(day)) < card / 14, "yes", "no"),
        }
    )
    return frame[(day >= first) & (day < stop)].reset_index(drop=True)


@cache
def trained(base: Path, kind: str) -> Path:
    """The project's folder, in which `gbt` is calibrated and profiled."""
    (folder := base / f"forecast-{kind}").mkdir()
    settings = {"roster": roster("forest")}
    with chdir(folder):
        if kind == "sales":
            keys = {"series": ["store", "item"], "horizon": "4w", "history": SALES_HISTORY}
            lay_table(sales(), "regression", {"store": {"role": "id"}}, time="week", **keys)
        else:
            hidden = {"at": {"role": "ignore"}, "card": {"role": "id"}}
            keys = {"time": "at", "series": ["card"], "history": PAYMENTS_HISTORY}
            lay_table(payments(), "binary", hidden, **keys)
            settings["split.gap"] = "3d"
        run_stages(last="profile", settings=settings)
    return folder


def model_file(tmp_path_factory, kind):
    return trained(tmp_path_factory.getbasetemp(), kind) / workspace.model_file("gbt")
