import numpy as np
import pytest

from tabverdict.split.plan import plan_folds
from tabverdict.split.rule import Rule
from tabverdict.task import make_task
from tabverdict.training.cross_validation import _thinned
from tabverdict.training.selection import Choice, Selection

ROWS = 600
PLAN = plan_folds(Rule(np.zeros(ROWS, np.int8)), 3, seed=0)


def selection_of(**candidates):
    """Each candidate gives, for each fold, every row's error by checkpoint."""
    selection = Selection(PLAN, make_task("regression"), np.zeros(ROWS), np.ones(ROWS))
    for name, folds in candidates.items():
        traces = [
            {step: (np.zeros(ROWS) + error)[span, None] for step, error in errors.items()}
            for span, errors in zip(selection.spans, folds, strict=True)
        ]
        selection.add(name, traces)
    return selection


def test_the_best_checkpoint_wins_unless_an_earlier_one_is_as_good():
    selection = selection_of(poor=[{1: 3, 2: 2}] * 3, good=[{1: 2, 2: 1.00001, 3: 1, 4: 1.5}] * 3)
    assert set(selection.choices()) == {Choice("good", 2)}
    assert set(selection.choices(among=["poor"])) == {Choice("poor", 2)}


def test_a_part_has_no_say_in_its_own_choice():
    lucky = np.full(ROWS, 1.01)
    lucky[PLAN.cross_fitting[0].validation] = 0
    selection = selection_of(steady=[{1: 1}] * 3, lucky=[{1: lucky}] * 3)
    first, *others = choices = selection.choices()
    assert (first.candidate, {choice.candidate for choice in others}) == ("steady", {"lucky"})
    taken = np.zeros(ROWS, object)
    for fold, choice, rows in selection.rows_by_choice(choices):
        taken[selection.spans[fold]][rows] = choice.candidate
    assert np.array_equal(taken, np.where(lucky == 0, "steady", "lucky"))


def test_a_fold_that_stopped_keeps_its_last_loss_in_the_curve():
    steps, losses = selection_of(only=[{1: 2}, {1: 2, 2: 1}, {1: 2, 2: 1}]).curve("only")
    assert (steps, losses) == ([1, 2], pytest.approx([2, 2**0.5], rel=1e-5))


def test_a_checkpoint_that_diverged_is_neither_chosen_nor_drawn():
    selection = selection_of(broken=[{1: np.nan}] * 3, late=[{1: 5, 2: np.nan}] * 3)
    assert set(selection.choices()) == {Choice("late", 1)}
    assert selection.curve("late") == ([1], [5])


def test_a_large_table_keeps_fewer_checkpoints_and_always_the_last():
    checkpoints = list(range(1, 51))
    assert _thinned(checkpoints, cells=1000) == checkpoints
    few = _thinned(checkpoints, cells=10**9)
    assert 1 < len(few) < 10
    assert few == sorted(few) and few[-1] == 50


def test_a_selection_sees_nothing_past_its_own_early_stop():
    """The fit may have gone on only because other rows, or the scored ones, kept improving."""
    errors = {1: 2, 2: 1, 6: 1.5, 7: 0.5}
    traces = [{step: np.full((ROWS // 3, 1), x) for step, x in errors.items()}] * 3
    for patience, step in ((2, 2), (10, 7)):
        selection = Selection(PLAN, make_task("regression"), np.zeros(ROWS), np.ones(ROWS))
        selection.add("only", traces, patience)
        assert set(selection.choices()) == {Choice("only", step)}
