"""Small model files built by hand, on a generated table with a column of every type."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
from onnx import helper

from tabverdict.drift.reference import ScoredRows, complete_card
from tabverdict.graph import Graph, ints
from tabverdict.models.trees.graph import add_trees
from tabverdict.runtime.card import CARD_KEY, LIGHTGBM_KEY, Card
from tabverdict.runtime.feeds import pack
from tabverdict.runtime.integrity import sealed
from tabverdict.runtime.session import open_session
from tabverdict.table.schema import Column, ReadOptions, Target

COLUMNS = {
    "amount": Column(type="number"),
    "age": Column(type="number"),
    "bonus": Column(type="number"),
    "member": Column(type="boolean"),
    "seen": Column(type="time"),
    "embedding": Column(type="vector", size=2),
    "plan": Column(type="category"),
    "shop": Column(type="category"),
    "note": Column(type="text"),
}
TARGETS = {
    "binary": Target(column="y", task="binary", labels=[False, True], positive=True),
    "multiclass": Target(column="y", task="multiclass", labels=[10, 20, 30]),
    "regression": Target(column="y", task="regression"),
}
PLANS = ["basic", "plus", "pro", "7"]
NOTES = ["", "fine", "late again", "very late and cold"]
SOURCES = [[name] for name in [*list(COLUMNS)[:6], *list(COLUMNS)[5:]]] + [["amount", "age"]]
THRESHOLD = 0.4
START = pd.Timestamp("2024-01-01", tz="UTC")


def make_frame(rows, seed, kind="binary", start=START):
    """Rows from one fixed distribution. Most shops are rare, so new ones keep arriving."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": random.lognormal(0, 0.5, rows),
            "age": np.where(
                random.random(rows) < 0.1, np.nan, random.integers(180, 800, rows) / 10
            ),
            "bonus": np.where(random.random(rows) < 0.9, 0, random.uniform(100, 900, rows)),
            "member": random.random(rows) < 0.3,
            "seen": start + pd.to_timedelta(random.integers(0, 90 * 86400, rows), unit="s"),
            "embedding": list(random.normal(size=(rows, 2)).astype(np.float32)),
            "plan": random.choice(PLANS, rows, p=[0.5, 0.3, 0.15, 0.05]),
            "shop": np.char.add("s", random.zipf(1.2, rows).astype(str)),
            "note": random.choice(NOTES, rows),
        }
    )
    signal = (1.5 * frame["amount"] - 2 + (frame["plan"] == "pro") - frame["member"]).to_numpy(
        float
    )
    noisy = signal + random.logistic(size=rows)
    labels = {"binary": noisy > 0, "multiclass": 10 + 10 * np.digitize(noisy, [-1, 1])}
    return frame.assign(y=labels.get(kind, noisy))


def typed_table(frame):
    columns = {name: frame[name].to_numpy(float) for name in ("amount", "age", "bonus", "member")}
    columns["seen"] = (frame["seen"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    columns["embedding"] = pa.FixedSizeListArray.from_arrays(
        np.concatenate([*frame["embedding"]]), 2
    )
    strings = {name: pa.array(frame[name], pa.string()) for name in ("plan", "shop", "note")}
    return pa.table(columns | strings)


def _features(graph, frame):
    """Numbers, then codes that are -1 where unknown, then one product of two columns."""
    numbers = graph.input("numbers", float, 7)
    categories, texts = graph.input("categories", object, 2), graph.input("texts", object, 1)
    shops = frame["shop"].value_counts()
    known = np.array([*PLANS, *shops.index[shops >= 5]], object)
    codes = graph.lookup(categories, known, np.arange(len(known), dtype=np.float32), -1)
    graph.output("unknown", graph.op("Less", codes, np.float32(0)), bool, 2)
    note = graph.lookup(texts, np.array(NOTES, object), np.arange(4, dtype=np.float32), -1)
    amount, age = (graph.op("Gather", numbers, ints(index), axis=1) for index in (0, 1))
    parts = numbers, graph.cast(codes, float), graph.cast(note, float), graph.op("Mul", amount, age)
    return graph.op("Concat", *parts, axis=1)


def _network(graph, features, kind, slope):
    """The table's true signal, and one interaction."""

    def column(index):
        return graph.op("Gather", features, ints(index), axis=1)

    def known(value):
        return graph.op("Where", graph.op("IsNaN", value), np.float64(0), value)

    amount, member = known(column(0)), known(column(3))
    pro = graph.cast(graph.op("Equal", column(7), np.float64(2)), float)
    both = graph.op("Mul", graph.op("Mul", amount, member), pro)
    terms = graph.op("Concat", amount, member, pro, both, axis=1)
    spread = np.array([[-0.7, 0, 0.7]] if kind == "multiclass" else [[1.0]])
    weights = np.array([[slope], [-1], [1], [0.1]]) @ spread
    return graph.op("Add", graph.op("MatMul", terms, weights), -2 * spread)


def _boost(matrix, target, kind):
    import lightgbm

    settings = {"objective": kind, "num_leaves": 4, "learning_rate": 0.3, "num_threads": 1}
    settings |= {"num_class": 3 if kind == "multiclass" else 1, "verbose": -1}
    return lightgbm.train(settings, lightgbm.Dataset(matrix, target), 20).model_to_string()


def _finish(graph, raw, task):
    graph.output("raw", raw, float, task.width)
    if task.kind == "regression":
        graph.output("prediction", graph.op("Reshape", raw, ints(-1)), float, None)
        graph.output("interval", graph.op("Add", raw, np.array([[-3.0, 3.0]])), float, 2)
        return
    if task.kind == "binary":
        raw = graph.op("Mul", raw, np.array([[0.0, 1.0]]))
    graph.output("probabilities", graph.op("Softmax", raw), float, len(task.classes))


@cache
def model_bytes(kind="binary", family="network", slope=1.5):
    frame = make_frame(4_000, seed=0, kind=kind)
    typed, task = typed_table(frame), TARGETS[kind].as_task()
    feeds = pack(typed, COLUMNS)
    target = frame["y"].to_numpy(float) if kind != "multiclass" else frame["y"].to_numpy() / 10 - 1
    graph, metadata = Graph(), {}
    features = _features(graph, frame)
    if family == "trees":
        graph.output("tree_features", features, float, len(SOURCES))
        session = open_session(graph.build().SerializeToString(), 1)
        metadata[LIGHTGBM_KEY] = _boost(session.run(["tree_features"], feeds)[0], target, kind)
        _finish(graph, add_trees(graph, features, metadata[LIGHTGBM_KEY]), task)
    else:
        raw = _network(graph, features, kind, slope)
        if family == "seasonal":
            since = graph.op(
                "Sub", graph.op("Gather", features, ints(4), axis=1), np.float64(START.timestamp())
            )
            raw = graph.op(
                "Add", raw, graph.cast(graph.op("Greater", since, np.float64(45 * 86400)), float)
            )
        _finish(graph, raw, task)
    model = graph.build()
    content = model.SerializeToString()
    predictions = task.predictions(open_session(content, 1).run(["raw"], feeds)[0])
    card = Card(
        name=family,
        target=TARGETS[kind],
        target_column=Column(type="number" if kind == "regression" else "category"),
        read=ReadOptions(),
        columns=COLUMNS,
        threshold=THRESHOLD if kind == "binary" else None,
        tree_sources=SOURCES if family == "trees" else [],
    )
    rows, scored = typed.append_column("y", [target]), ScoredRows(predictions, target)
    metadata[CARD_KEY] = complete_card(card, content, rows, scored, 1).model_dump_json()
    helper.set_model_props(model, metadata)
    return sealed(model.SerializeToString())


def write_model(path, *arguments, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model_bytes(*arguments, **options))
    return path
