"""Turn the schema and the `split` settings into development rows, test rows and folds."""

from dataclasses import dataclass

import numpy as np

from tabverdict.arrays import Floats, Ints
from tabverdict.errors import InputError
from tabverdict.split.columns import ColumnReader, entity_codes
from tabverdict.split.duplicates import duplicate_codes
from tabverdict.split.plan import Plan, default_folds, plan_folds
from tabverdict.split.record import FoldRecord, RowCounts, RuleName, SplitRecord, time_text
from tabverdict.split.rule import Fold, Rule
from tabverdict.split.sealing import Draw
from tabverdict.split.settings import SplitSettings
from tabverdict.split.sides import Sides
from tabverdict.table.schema import Schema
from tabverdict.task import Task

FEWEST_ROWS = 30
FEWEST_OF_A_BINARY_CLASS = 5
TARGET_BINS = 10
UNITS_IN_A_BIN = 25
# Duplicates stay together unless they are so many that they would dominate the fold that got them.
LARGEST_SHARE_OF_DUPLICATES = 0.02


@dataclass(frozen=True)
class Split:
    rows: Fold
    """Rows of the validated table: development rows as `train`, and test rows as `validation`."""
    plan: Plan
    record: SplitRecord
    sides: Sides


def draw_of(schema: Schema, settings: SplitSettings) -> Draw:
    name = _rule_name(schema, settings)
    time = schema.time if "time" in name else None
    return Draw(schema, settings, time, schema.entity if "entity" in name else None)


def split_table(
    column: ColumnReader,
    draw: Draw,
    past: Sides,
    seed: int,
    rows_read: int,
    own_test_rows: int | None = None,
) -> Split:
    """`seed` draws the folds, and has no say in the test rows."""
    schema, settings, time, entity = draw.schema, draw.settings, draw.time, draw.entity
    is_date = time is not None and schema.columns[time].type == "time"
    _check_gap(settings, time, is_date)
    target = column(schema.target.column).to_numpy()
    _require_enough(target, schema)
    rule, duplicates = _rule(column, draw, target)
    times, usable = rule.times, _usable_rows(rule)
    _require_enough(target[usable], schema)
    rows, sides = Fold(usable, usable[:0]), past
    if own_test_rows is None:
        rows, sides = draw.holdout(column, rule, past)
        _require_both_sides(rows, draw, past)
        _require_enough(target[rows.train], schema)

    count, reason = default_folds(len(rows.train), time is not None)
    if settings.folds is not None:
        count, reason = settings.folds, f"split.folds asks for {settings.folds}."
    classes = target[rows.train] if schema.task.classes else None
    plan = plan_folds(rule.take(rows.train), count, seed + 1, classes)
    if len(plan.folds) != count:
        reason += f" The table's times, entities and classes allow {len(plan.folds)}."

    gap = settings.gap if isinstance(settings.gap, str) else f"{settings.gap:g}"
    together = _count_together(rule.duplicates, rows)
    record = SplitRecord(
        rule=_rule_name(schema, settings),
        description=_describe(time, entity, gap if rule.gap else None, own_test_rows is not None),
        seed=settings.seed,
        time=time,
        entity=entity,
        gap=gap,
        own_test_table=own_test_rows is not None,
        counts=RowCounts(
            read=rows_read,
            unlabelled=rows_read - len(target) - (own_test_rows or 0),
            without_time=len(target) - len(usable),
            left_out=len(usable) - len(rows.train) - len(rows.validation),
            development=len(rows.train),
            test=own_test_rows or len(rows.validation),
        ),
        boundaries=_fold_record(rows, times, is_date).model_copy(
            update={"held_rows": own_test_rows or len(rows.validation)}
        ),
        folds=[_fold_record(fold, plan.times, is_date) for fold in plan.folds],
        folds_reason=reason,
        scored_rows=len(plan.scored),
        duplicates_together=together,
        duplicates_apart=_count_duplicates(duplicates) - together,
    )
    return Split(rows, plan, record, sides)


def format_1_rows(column: ColumnReader, draw: Draw) -> Fold:
    """The development and test rows of format 1, which shuffled the rows by their position."""
    usable, rule = usable_rows_and_rule(column, draw)
    cut = rule.holdout(draw.settings.test_share, draw.settings.seed)
    return Fold(usable[cut.train], usable[cut.validation])


def usable_rows_and_rule(column: ColumnReader, draw: Draw) -> tuple[Ints, Rule]:
    """All rows but those that lack the split's time, and what a split of them must respect."""
    rule, _ = _rule(column, draw, column(draw.schema.target.column).to_numpy())
    return (usable := _usable_rows(rule)), rule.take(usable)


def _rule(column: ColumnReader, draw: Draw, target: Floats) -> tuple[Rule, Ints | None]:
    """Also all duplicates, of which the rule holds those that can stay together."""
    entities = None if draw.entity is None else entity_codes(column(draw.entity))
    times = None if draw.time is None else column(draw.time).to_numpy()
    duplicates = None
    if entities is None and times is None:
        duplicates = duplicate_codes(column, list(draw.schema.features), len(target))
    together = None if duplicates is None else _without_large_sets(duplicates)
    strata = _strata(target, draw.schema.task, entities)
    return Rule(strata, entities, together, times, draw.settings.gap_length), duplicates


def _usable_rows(rule: Rule) -> Ints:
    return np.arange(len(rule)) if rule.times is None else np.flatnonzero(~np.isnan(rule.times))


def _require_both_sides(rows: Fold, draw: Draw, past: Sides) -> None:
    if len(rows.train) and len(rows.validation):
        return
    keys = " and ".join(repr(key) for key in (draw.time, draw.entity) if key) or "row"
    remedy = "It needs more distinct values, or a shorter split.gap, or another split.rule."
    if len(past.sides) or past.start is not None:
        remedy = (
            "What was once trained on is never tested. Add new rows, or draw afresh with another "
            "split.seed."
        )
    raise InputError(
        f"Splitting by {keys} leaves {len(rows.train):,} development rows and "
        f"{len(rows.validation):,} test rows. {remedy}"
    )


def _rule_name(schema: Schema, settings: SplitSettings) -> RuleName:
    if settings.rule == "auto":
        if schema.time is None:
            return "random" if schema.entity is None else "entity"
        return "time" if schema.entity is None else "time_entity"
    for key, declared in (("time", schema.time), ("entity", schema.entity)):
        if key in settings.rule and declared is None:
            raise InputError(
                f"split.rule is {settings.rule}, but data/schema.yaml names no {key} column. "
                f"Add `{key}: COLUMN` there."
            )
    return settings.rule


def _check_gap(settings: SplitSettings, time: str | None, is_date: bool) -> None:
    if settings.gap_length == 0:
        return
    if time is None:
        raise InputError("split.gap needs a split by time. Name `time:` in data/schema.yaml.")
    if is_date and not isinstance(settings.gap, str):
        raise InputError(f"split.gap needs a unit, as in {settings.gap:g}d: {time!r} holds dates.")
    if not is_date and isinstance(settings.gap, str):
        raise InputError(f"{time!r} holds plain numbers, so give split.gap without a unit.")


def _require_enough(target: Floats, schema: Schema) -> None:
    if len(target) < FEWEST_ROWS:
        raise InputError(
            f"Only {len(target)} labelled rows are left to learn from; at least {FEWEST_ROWS} are "
            "needed besides the test rows. Add rows, or leave fewer out (split.test_share, "
            "split.gap, rows without a time)."
        )
    if schema.task.kind == "binary":
        counts = np.bincount(target.astype(np.intp), minlength=2)
        if counts.min() < FEWEST_OF_A_BINARY_CLASS:
            raise InputError(
                f"Only {counts.min()} development rows have {schema.target.column!r} = "
                f"{schema.task.classes[counts.argmin()]!r}; at least {FEWEST_OF_A_BINARY_CLASS} "
                "are needed to train and compare models. Add rows of that class."
            )
    elif np.ptp(target) == 0:
        raise InputError(
            f"{schema.target.column!r} has one value on all development rows, so there is "
            "nothing to learn. Check the target and the split."
        )


def _strata(target: Floats, task: Task, entities: Ints | None) -> Ints:
    if not task.classes:
        units = len(target) if entities is None else int(entities.max()) + 1
        bins = np.clip(units // UNITS_IN_A_BIN, 1, TARGET_BINS)
        edges = np.quantile(target, np.arange(1, bins) / bins)
        return np.searchsorted(edges, target).astype(np.int16)
    classes = target.astype(np.intp)
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
    return rarity.astype(np.int16)[classes]


def _without_large_sets(duplicates: Ints) -> Ints:
    too_large = np.bincount(duplicates) > max(2, LARGEST_SHARE_OF_DUPLICATES * len(duplicates))
    return np.where(too_large[duplicates], np.arange(len(duplicates)), duplicates)


def _count_duplicates(codes: Ints | None) -> int:
    return 0 if codes is None else int(np.count_nonzero(codes != np.arange(len(codes))))


def _count_together(codes: Ints | None, rows: Fold) -> int:
    """Rows that became duplicates only after they got their sides may lie apart."""
    if codes is None:
        return 0
    return sum(len(side) - len(np.unique(codes[side])) for side in (rows.train, rows.validation))


def _fold_record(fold: Fold, times: Floats | None, is_date: bool) -> FoldRecord:
    edges = {}
    if times is not None:
        edges["train_end"] = time_text(times[fold.train].max(), is_date)
        if len(fold.validation):
            edges["held_start"] = time_text(times[fold.validation].min(), is_date)
            edges["held_end"] = time_text(times[fold.validation].max(), is_date)
    return FoldRecord(train_rows=len(fold.train), held_rows=len(fold.validation), **edges)


def _describe(time: str | None, entity: str | None, gap: str | None, own_test: bool) -> str:
    clauses = []
    if time is not None:
        later = f"more than {gap} later" if gap else "later"
        clauses.append(f"held-out rows are {later} in {time} than the rows trained on")
    if entity is not None:
        clauses.append(f"no {entity} is both trained on and held out")
    rule = ", and ".join(clauses) or "rows are held out at random, stratified by the target"
    sentence = f"{rule[0].upper()}{rule[1:]}."
    return f"{sentence} The test rows are a table of their own." if own_test else sentence
