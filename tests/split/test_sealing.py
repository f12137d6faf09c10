"""A row or entity keeps its side."""

import shutil

import numpy as np
import pandas as pd
import pytest

from tabverdict.errors import InputError
from tabverdict.io.parquet import read_table
from tabverdict.project.params import default_params
from tabverdict.split.columns import column_reader
from tabverdict.split.splitting import draw_of, format_1_rows
from tabverdict.table.schema import read_schema
from tests.audit.projects import honest, run_split
from tests.projects import workspace
from tests.stages import contents

ROWS = 1000
RULES = [{}, {"entity": "who"}, {"time": "n"}, {"time": "n", "entity": "who"}]


def table_of(rows=ROWS, first=0, task="binary"):
    """`n` tells the test which row is which."""
    rng = np.random.default_rng(first)
    numbers = {"n": first + np.arange(rows), "who": rng.integers(0, 150, rows) + first // 10}
    return pd.DataFrame(honest(rng, task, rows) | numbers)


def sides(table, **options):
    """The values of `n` among the development rows, and among the test rows."""
    run_split(dict(table.items()), **options)
    return [
        set(read_table(path)["n"].to_numpy().astype(float).astype(int))
        for path in (workspace.work.development, workspace.work.test)
    ]


def grown(table):
    return pd.concat([table_of(200, 5000), table, table_of(300, 2000)])


def shuffled(table):
    return table.sample(frac=1, random_state=0)


EDITS = {
    "rows appended and prepended": grown,
    "reordered": shuffled,
    "deleted": lambda x: shuffled(x)[:600],
    "labels corrected": lambda x: shuffled(grown(x.assign(y=x["y"].where(x["n"] % 3 > 0, 1)))),
    "cells corrected": lambda x: shuffled(
        grown(x.assign(x=x["x"].where(x["n"] % 5 > 0), z=x["z"].where(x["n"] % 7 > 0)))
    ),
    "types changed": lambda x: shuffled(grown(x)).astype({"x": str, "who": str, "n": str}),
    "columns added": lambda x: shuffled(grown(x)).assign(**dict.fromkeys("abcdefghi", 1.0)),
    "column removed": lambda x: shuffled(grown(x)).drop(columns="x"),
    "column renamed": lambda x: shuffled(grown(x)).rename(columns={"z": "zed"}),
}


@pytest.mark.parametrize("entity", [None, "who"])
@pytest.mark.parametrize("edit", EDITS)
def test_no_row_changes_sides_when_the_table_is_edited_or_the_edit_is_undone(edit, entity):
    table = table_of()
    development, test = sides(table, entity=entity)
    now_development, now_test = sides(EDITS[edit](table), entity=entity)
    assert not now_test & development and not now_development & test
    assert len(now_test) / len(now_test | now_development) == pytest.approx(0.2, abs=0.03)
    assert sides(table, entity=entity) == [development, test]


def test_only_the_split_seed_moves_the_test_rows_and_old_settings_get_their_old_rows():
    sides(table_of(300))
    table = pd.concat([table_of(300), table_of(700, 300)])
    first, plan = sides(table), workspace.work.plan.read_bytes()
    assert sides(table, settings={"seed": 1}) == first
    assert workspace.work.plan.read_bytes() != plan
    assert sides(table, declared={"x": {"available": False}, "n": {"role": "id"}}) == first
    assert len(sides(table, settings={"split.seed": 1})[1] & first[1]) < 70
    assert len(sides(table, settings={"split.test_share": 0.4})[1]) == pytest.approx(400, abs=1)
    assert sides(table) == first


@pytest.mark.parametrize("keys", RULES)
def test_the_record_of_a_format_1_split_gives_that_split(keys):
    table = table_of()
    settings = {"split.seed": 3, "split.gap": 5 if "time" in keys else 0}
    sides(table, settings=settings, **keys)
    draw = draw_of(read_schema(workspace.schema), default_params(settings).split)
    column = column_reader(workspace.work.valid_table)
    rows = format_1_rows(column, draw)
    draw.record(column, rows, ROWS).save(workspace.work.sides / draw.file_name)
    assert sides(table, settings=settings, **keys) == [set(rows.train), set(rows.validation)]


@pytest.mark.parametrize("keys", RULES)
def test_running_again_writes_the_same_bytes(keys):
    sides(table_of(), **keys)
    table = grown(table_of()[100:]).assign(extra=1.0)
    sides(table, **keys)
    once = contents("work")
    sides(table, **keys)
    assert contents("work") == once


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_even_without_the_record_few_rows_move(task):
    table = table_of(task=task)
    development, _ = sides(table, task=task)
    shutil.rmtree(workspace.work.sides)
    _, test = sides(shuffled(pd.concat([table, table_of(100, 2000, task)])), task=task)
    assert len(test & development) < 20


def test_rows_keep_their_places_when_every_column_is_read_otherwise():
    table = table_of()
    before = sides(table)
    changed = table.assign(x=table["x"] + 1, z=-table["z"], who=0.5, colour="grey", n=-table["n"])
    assert [{-n for n in side} for side in sides(changed)] == before


def test_an_id_finds_a_row_whose_cells_have_all_changed_and_a_row_number_misleads_nobody():
    table, declared = table_of(), {"n": {"role": "id"}}
    before = sides(table, declared=declared)
    renumbered = shuffled(table).assign(n=range(ROWS))
    test = sides(renumbered, declared=declared)[1]
    assert set(renumbered.index[renumbered["n"].isin(test)]) == before[1]

    shutil.rmtree("work")
    sides(table, declared=declared)
    assert sides(shuffled(table_of(first=7).assign(n=range(ROWS))), declared=declared) == before


def test_rows_that_arrive_a_few_at_a_time_fill_each_classs_share():
    table = table_of(260)
    for rows in range(100, 261, 4):
        sides(table[:rows])
    test = read_table(workspace.work.test)["y"].to_numpy()
    assert (len(test), test.sum()) == pytest.approx((52, table["y"].sum() / 5), abs=1.5)


def test_a_later_copy_joins_its_original():
    table, declared = table_of(), {"n": {"role": "ignore"}}
    _, test = sides(table, declared=declared)
    copies = table[:300].assign(n=lambda x: x["n"] + ROWS)
    _, now = sides(pd.concat([copies, table[:900]]), declared=declared)
    assert {n - ROWS for n in now if n >= ROWS} == {n for n in test if n < 300}


def test_look_alike_rows_keep_their_number_on_each_side(rng):
    table = pd.DataFrame({"n": rng.integers(0, 9, ROWS), "y": rng.random(ROWS) < 0.3})

    def counts(rows):
        sides(rows)
        return read_table(workspace.work.test).to_pandas().value_counts().to_dict()

    assert counts(table) == counts(shuffled(table))


@pytest.mark.parametrize("entity", [None, "who"])
def test_a_time_boundary_only_moves_forward(entity):
    table, keys = table_of(first=1000), {"time": "n", "entity": entity}
    trained, trained_entities, starts = set(), set(), []
    older, later = table_of(900), table_of(500, 2000).assign(who=table["who"][:500])
    for parts in ([table], [older, table], [table[:950]], [table, later], [table[400:], later]):
        rows = pd.concat(parts).set_index("n", drop=False)
        development, test = sides(rows, **keys)
        trained |= development
        trained_entities |= set(rows["who"][list(development)])
        assert min(test) > max(trained)
        assert not entity or not trained_entities & set(rows["who"][list(test)])
        starts.append(min(test))
    assert starts[0] == starts[1] == starts[2] < starts[3] <= starts[4]
    with pytest.raises(InputError, match=r"0 test rows.*never tested"):
        sides(table, **keys)
