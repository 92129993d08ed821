import numpy as np
import pytest

from widemargin import Factory, IntRange, LogRange, Range, When
from widemargin.model_selection.spaces import Space, prefixed


def params(entries, *point):
    return Space(entries).read(np.array(point))[1]


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        (Range(-1, 3), [-1, 1, 3]),
        (LogRange(1e-3, 1e5), [1e-3, pytest.approx(10), 1e5]),
        (IntRange(2, 4), [2, 3, 4]),
        (["a", None, 0.5], ["a", None, 0.5]),
        (np.array([1.0, 5.0, 7.0]), [1, 5, 7]),
    ],
)
def test_an_axis_reaches_both_ends(axis, values):
    assert [params({"p": axis}, place)["p"] for place in (0.0, 0.5, 1.0)] == values


def test_whole_numbers_get_equal_room():
    values = [IntRange(1, 4).at(place) for place in (np.arange(400) + 0.5) / 400]
    assert np.bincount(values).tolist() == [0, 100, 100, 100, 100]


def test_a_conditional_parameter_exists_only_under_its_choice():
    entries = {"gamma": When(Range(0, 4), kernel=["rbf", "poly"]), "kernel": ["linear", "rbf"]}
    assert params(entries, 0.25, 1.0) == {"gamma": 1, "kernel": "rbf"}
    assert params(entries, 0.25, 0.0) == {"kernel": "linear"}
    keys = {Space(entries).read(np.array([place, 0.1]))[0] for place in (0.2, 0.9)}
    assert len(keys) == 1
    assert params(prefixed("svc", entries), 0.5, 1.0) == {"svc__gamma": 2, "svc__kernel": "rbf"}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Range(2, 1), "low end above"),
        (lambda: Range(0, np.inf), "finite"),
        (lambda: LogRange(0, 1), "above 0"),
        (lambda: IntRange(0.5, 2), "whole"),
        (lambda: Factory(print, 0), "positive"),
        (lambda: When([1]), "condition"),
        (lambda: Space({}), "dictionary"),
        (lambda: Space({"C": []}), "at least one"),
        (lambda: Space({"kernel": "rbf"}), "'kernel' must be"),
        (lambda: Space({"a": When([1], b=1)}), "not in the space"),
        (lambda: Space({"a": When([1], b="rfb"), "b": ["rbf"]}), "needs b in"),
        (lambda: Space({"a": When([1], b=1), "b": When([1], a=1)}), "each other"),
    ],
)
def test_a_bad_space_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
