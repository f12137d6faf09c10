"""Generated tables of different shapes. Each has a binary `label`."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Columns = dict[str, np.ndarray | pa.Array]
ROWS_FOR_EACH_ID = 25


def _numbers(random: np.random.Generator, rows: int, count: int) -> Columns:
    return {f"x{i}": random.normal(size=rows).round(4) for i in range(count)}


def _levels(prefix: str, count: int) -> pa.Array:
    return pa.array([f"{prefix}{level}" for level in range(count)])


def narrow(random: np.random.Generator, rows: int, count: int = 8) -> tuple[Columns, np.ndarray]:
    """Numbers and two categories, with steps and products among them."""
    x = _numbers(random, rows, count)
    plan, shop = random.integers(0, 5, rows), random.integers(0, 100, rows)
    logit = (x["x0"] > 0.5) * 1.5 + x["x1"] * x["x2"] - abs(x["x3"]) * (plan > 2) + np.sin(shop) / 2
    categories = {"plan": _levels("p", 5).take(plan), "shop": _levels("s", 100).take(shop)}
    return x | categories, logit


def wide(random: np.random.Generator, rows: int) -> tuple[Columns, np.ndarray]:
    """The same signal among 1,000 columns."""
    return narrow(random, rows, 998)


def ids(random: np.random.Generator, rows: int) -> tuple[Columns, np.ndarray]:
    """Twenty numbers and a customer, whose level shifts a smooth function of all twenty."""
    x = _numbers(random, rows, 20)
    count = rows // ROWS_FOR_EACH_ID
    customer = random.integers(0, count, rows)
    a, b, c = random.normal(size=(3, 20)) / 20**0.5 @ np.array(list(x.values()))
    logit = a * b + np.sin(2 * c) + random.normal(0, 0.7, count)[customer] - 1
    return x | {"customer": _levels("c", count).take(customer)}, logit


def text(random: np.random.Generator, rows: int) -> tuple[Columns, np.ndarray]:
    """The narrow table, and a remark of 20 words from a Zipf vocabulary of 20,000."""
    columns, logit = narrow(random, rows)
    words = (random.zipf(1.2, (20, rows)) - 1) % 20_000
    vocabulary, effects = _levels("w", 20_000), random.normal(0, 0.3, 20_000)
    remark = pc.binary_join_element_wise(*map(vocabulary.take, words), " ")
    mood = effects[words].sum(axis=0)
    return columns | {"remark": remark}, logit + mood - mood.mean()


SHAPES: dict[str, Callable[[np.random.Generator, int], tuple[Columns, np.ndarray]]] = {
    shape.__name__: shape for shape in (narrow, wide, ids, text)
}


def make_table(shape: str, rows: int) -> pa.Table:
    random = np.random.default_rng(0)
    columns, logit = SHAPES[shape](random, rows)
    return pa.table(columns | {"label": logit + random.logistic(size=rows) > 0})
