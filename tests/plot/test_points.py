import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from oracle import blobs

from widemargin import plot

X, Y = blobs(0, [30, 20, 10], 4, d=5)


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sp.coo_matrix])
def test_each_class_is_drawn_on_the_telling_columns(ax, form):
    assert plot.data(form(X[:, ::-1]), Y, ax=ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("column 3", "column 4")
    for code, dots in enumerate(ax.collections):
        assert sorted(dots.get_offsets().tolist()) == sorted(X[code == Y][:, [1, 0]].tolist())
    assert len({tuple(dots.get_facecolor()[0]) for dots in ax.collections}) == 3


def test_a_copy_of_one_axis_is_not_the_other(ax):
    plot.data(X[:, [0, 0, 1, 1]], Y, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("column 0", "column 2")


def test_a_quantity_is_shaded(ax):
    plot.data(X, pd.Series(X[:, 2], name="price"), columns=[2, 0], ax=ax)
    (dots,) = ax.collections
    assert dots.get_array().tolist() == dots.get_offsets()[:, 0].tolist()
    assert dots.colorbar.ax.get_ylabel() == "price"


def test_users_text_stays_text(ax):
    frame = pd.DataFrame({"$a_$": [1, 2, 3], r"$\no$": ["$^$", "b", "b"]})
    plot.data(frame, ["_hidden", "$1 to $_", "_hidden"], ax=ax)
    texts = [*ax.get_legend().get_texts(), ax.xaxis.label, ax.yaxis.label, *ax.get_yticklabels()]
    assert [t.get_text() for t in texts] == ["$1 to $_", "_hidden", "$a_$", r"$\no$", "b", "$^$"]
    assert not any(text.get_parse_math() for text in texts)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_blank_is_a_level_of_a_text_column(ax, dtype):
    frame = pd.DataFrame({"x": [1, 2, 3], "boat": pd.Series(["A", None, None], dtype=dtype)})
    plot.data(frame, ax=ax)
    assert [text.get_text() for text in ax.get_yticklabels()] == ["(blank)", "A"]
    assert sorted(ax.collections[0].get_offsets().round().tolist()) == [[1, 1], [2, 0], [3, 0]]


def test_rows_that_are_left_out_are_counted(ax):
    plot.data([[0, 1], [np.nan, 2], [3, np.inf], [4, 5], [6, 7]], ["a", "a", "b", "b", None], ax=ax)
    assert [text.get_text() for text in ax.texts] == ["2 of 5 rows shown"]


def test_it_makes_its_own_axes():
    plt.switch_backend("agg")
    ax = plot.data(np.arange(6000.0).reshape(-1, 2))
    plt.close(ax.figure)
    assert [text.get_text() for text in ax.texts] == ["2,000 of 3,000 rows shown"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"X": X[0]}, "rows and columns"),
        ({"X": X, "y": Y[:5]}, "each of 60 rows"),
        ({"X": X, "columns": [0, 9]}, "no column 9"),
        ({"X": X, "columns": [0, 1, 2]}, "one or two"),
        ({"X": X * np.nan}, "has no values"),
    ],
)
def test_bad_input_is_named(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        plot.data(**arguments)


def test_durations_do_not_hinder_the_choice_of_columns(ax):
    frame = pd.DataFrame({"a": X[:, 0], "wait": pd.to_timedelta(X[:, 2], "D"), "b": X[:, 1]})
    plot.data(frame, Y, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
