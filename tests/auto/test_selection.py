import numpy as np
import pandas as pd
import pytest

from widemargin.auto.frames import training_table
from widemargin.auto.selection import select_columns

ROWS = np.arange(40)
NOISE = np.random.default_rng(0).normal(size=40)
SHUFFLED = np.random.default_rng(0).permutation(40)


def selected(frame, drop=(), keep=()):
    return select_columns(training_table(frame, {})[0], drop, keep)


def described(name, cells, **lists):
    return selected(pd.DataFrame({name: cells, "noise": NOISE}), **lists)[0]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("site", ["north"] * 40, "constant"),
        ("depth", [np.nan] * 40, "empty"),
        ("code", [f"A-{k}" for k in ROWS], "identifier"),
        ("Unnamed: 0", ROWS, "identifier"),
        ("PassengerId", 1000 + SHUFFLED, "identifier"),
        ("Sample Number", np.r_[1:21, 1:21], "identifier"),
        ("note", [f"seen near nest {k} today" for k in range(6)] + [None] * 34, "free text"),
        ("answer", ["I agree with all this", "I do not agree at all"] * 20, None),
        ("year", 1980 + ROWS, None),
        ("day", 1 + ROWS, None),
        ("atomic number", 1 + SHUFFLED, None),
        ("paid", 7 * SHUFFLED, None),
        ("ticked", ["x", None] * 20, None),
    ],
)
def test_sets_aside_only_useless_columns(name, cells, reason):
    assert described(name, cells).set_aside == reason


def test_the_user_has_the_last_word():
    assert described("id", ROWS, keep={"id"}).set_aside is None
    assert described("size", NOISE, drop={"size"}).set_aside == "dropped"


def test_a_lone_counter_is_the_variable():
    assert selected(pd.DataFrame({"n": ROWS}))[0].set_aside is None


def test_names_what_was_set_aside_when_nothing_is_left():
    with pytest.raises(ValueError, match=r"No column is left.*'a' \(constant\)"):
        selected(pd.DataFrame({"a": [1] * 5}))


def test_numbers_as_text_stay_numbers():
    column = described("charge", [" ", "?", *(f"{k}.5 " for k in range(38))])
    assert (column.kind, column.missing, column.distinct) == ("number", 2, 38)


def test_the_category_dtype_is_believed():
    assert described("grade", pd.Categorical([1, 2] * 20)).levels == ("1", "2")


def test_a_value_in_only_one_row_is_of_no_use():
    frame = pd.DataFrame({"note": ["check", None, None, None], "ticked": ["x", None, "x", None]})
    assert [column.set_aside for column in selected(frame)] == ["constant", None]
