"""Decide the task, its labels and the positive one, from the target's cells."""

import re
from collections import Counter
from collections.abc import Callable

from tabverdict.errors import InputError, suggest
from tabverdict.table.cell_errors import shown
from tabverdict.table.column_types import StringType
from tabverdict.table.parsing.spelling import BLANKS, TRUTHS, token
from tabverdict.table.schema import MAX_CLASSES, Column, ReadOptions, Target
from tabverdict.task import Kind, Label

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_CLASS_NAME = re.compile(r"class|label|category|type|digit", re.IGNORECASE)
_COUNT_NAME = re.compile(r"(?<![a-z])(counts?|cnt|n|num|qty|quantity|claims|visits)(?![a-z])", re.I)
_MOST_NUMBERED_CLASSES = 10
_AFFIRMATIVE = ("true", "yes", "y", "t", "positive", "pos")
_NEGATIVE = re.compile(r"0|-1|false|no|n|f|negative|neg|(no|not|non)[-_ ].*")
_EVENT = re.compile(
    r"(bad|fraud|default|churn|attrit|delinq|charged|fail|defect|fault|spam|malignant|anomal"
    r"|abnormal|attack|cancel|lapsed|dead|died|sick).*|late|left|lost"
)


def label_counts(cells: Counter[str], column: Column) -> Counter[str]:
    """Rows for each label, under its commonest spelling."""
    read = Column(type="category", missing=column.missing).handler.reader(ReadOptions())
    fold: Callable[[str], str] = str if column.keep_case else str.casefold
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for cell, count in cells.most_common():
        label = read(cell)
        if label and (isinstance(column.handler, StringType) or label.lower() not in BLANKS):
            counts[spellings.setdefault(fold(label), label)] += count
    if {label.lower() for label in counts} in ({"na", "yes", "no"}, {"na", "y", "n"}):
        del counts[spellings.get("na", "NA")]
    return counts


def label_column(cells: Counter[str], column: Column) -> Column:
    """The target as a category, which lists as missing each value that is not a label."""
    labels = {label.casefold() for label in label_counts(cells, column)}
    missing = {text for text in map(token, cells) if text and text.casefold() not in labels}
    kept = column.model_dump(include={"role", "keep_case", "waive"})
    return Column(type="category", missing=sorted(missing), **kept)


def infer_task(name: str, counts: Counter[str] | None, column: Column) -> Kind:
    if counts is not None and len(counts) <= 2:
        return "binary"
    if column.type != "number":
        return "multiclass"
    if counts is None or not all(map(_INTEGER.fullmatch, counts)):
        return "regression"
    # Counts thin out into a tail of rare values, which classes seldom do.
    rows = [counts[label] for label in sorted(counts, key=int)]
    falling = rows[rows.index(max(rows)) :]
    thins = (
        len(rows) > 3 and falling == sorted(falling, reverse=True) and rows[-1] < 0.02 * sum(rows)
    )
    tail = (len(rows) > 5 and min(rows) < 5) or (thins and min(map(int, counts)) == 0)
    few = len(counts) <= _MOST_NUMBERED_CLASSES
    named = _CLASS_NAME.search(name) and len(counts) <= min(MAX_CLASSES, counts.total() / 10)
    return (
        "multiclass"
        if named or (few and not tail and not _COUNT_NAME.search(name))
        else "regression"
    )


def infer_target(name: str, counts: Counter[str] | None, task: Kind, positive: object) -> Target:
    """`counts` is None where the target has too many values to count."""
    if counts is not None and len(counts) < 2:
        held = f"only the value {shown(next(iter(counts)))}" if counts else "no values"
        raise InputError(f"The target {name!r} has {held}, so there is nothing to predict.")
    if positive is not None and task != "binary":
        raise InputError(
            f"--positive is for binary targets, and {name!r} is {task}{_listing(counts)}."
        )
    if task == "regression":
        return Target(column=name, task=task)
    if counts is None or len(counts) > MAX_CLASSES:
        raise InputError(
            f"The target {name!r} has more than the limit of {MAX_CLASSES:,} classes. "
            "If it is a quantity, pass --task regression."
        )
    if task == "binary" and len(counts) > 2:
        raise InputError(
            f"A binary target has two labels, and {name!r} has {len(counts)}{_listing(counts)}. "
            f"Fix the wrong ones, or mark them missing: --set 'columns.{name}.missing=LABEL'"
        )
    if len(counts) > _MOST_NUMBERED_CLASSES and len(counts) > counts.total() / 2:
        raise InputError(
            f"Nearly every row has its own value of the target {name!r}{_listing(counts)}, so "
            "they are not classes. If it is a quantity, pass --task regression."
        )
    labels = _typed(list(counts))
    chosen = labels[_positive(name, counts, positive)] if task == "binary" else None
    return Target(column=name, task=task, labels=sorted(labels.values()), positive=chosen)


def _typed(texts: list[str]) -> dict[str, Label]:
    if all(text in TRUTHS for text in texts):
        return {text: text == "true" for text in texts}
    whole = all(map(_INTEGER.fullmatch, texts))
    return {text: int(text) if whole else text for text in texts}


def _positive(name: str, counts: Counter[str], given: object) -> str:
    """The label that the user gave, that means yes, that names an event, or else is rarer."""
    first, second = sorted(counts)
    if given is not None:
        wanted = token(given)
        matches = [label for label in counts if label.casefold() == wanted.casefold()]
        if not matches:
            raise InputError(
                f"--positive {wanted!r} is not a label of {name!r}, which has {first!r} and "
                f"{second!r}.{suggest(wanted, counts)}"
            )
        return wanted if wanted in matches else matches[0]
    for label, other in ((second, first), (first, second)):
        if label.lower() in _AFFIRMATIVE or (
            _NEGATIVE.fullmatch(other.lower()) and (other.lower(), label.lower()) != ("f", "m")
        ):
            return label
    events = [label for label in (second, first) if _EVENT.fullmatch(label.lower())]
    return min(events or (second, first), key=counts.__getitem__)


def _listing(counts: Counter[str] | None) -> str:
    if counts is None:
        return ""
    labels = ", ".join(f"{shown(label)} x {n:,}" for label, n in counts.most_common(6))
    return f" ({labels}, ...)" if len(counts) > 6 else f" ({labels})"
