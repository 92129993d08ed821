import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from oracle import blobs
from sklearn import svm
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVR, AutoSVC, AutoSVR, LinearSVC, OneClassSVM, Tuned, load, plot, save

X, Y = blobs(0, [30, 31], 1.5)


def drawn(ax, name):
    """Give the points along the lines, or inside the rings, of one kind."""
    parts = [part for part in ax.collections if part.get_gid() == name]
    if name == "support":
        return sorted(point for part in parts for point in part.get_offsets().tolist())
    return np.concatenate([part.get_paths()[0].vertices for part in parts])


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    "model",
    [SVC(), make_pipeline(StandardScaler(), SVC()), Tuned(SVC(), {"C": [1, 2]})],
    ids=["plain", "pipeline", "tuned"],
)
def test_lines_follow_the_decision_function(ax, model):
    assert plot.boundary(model.fit(X, Y), X, Y, ax=ax) is ax
    assert model.decision_function(drawn(ax, "boundary")) == pytest.approx(0, abs=0.01)
    assert abs(model.decision_function(drawn(ax, "margin"))) == pytest.approx(1, abs=0.01)
    inside = (2 * Y - 1) * model.decision_function(X) < 1.002
    assert drawn(ax, "support") == sorted(X[inside].tolist())
    assert legend(ax) == ["0", "1", "boundary", "margin", "support vector"]


def test_only_true_support_vectors_are_ringed_on_other_rows(ax, tmp_path):
    rows = X + np.array([1.7e9, 0])
    save(model := SVC(gamma=1).fit(rows, Y), tmp_path / "model.json")
    others = np.vstack([rows[::-1][:20], rows[:41] + 0.001])
    plot.boundary(load(tmp_path / "model.json"), others, ax=ax)
    assert drawn(ax, "support") == sorted(rows[model.support_[model.support_ >= 41]].tolist())


def test_several_classes_have_their_margins(ax):
    rows, labels = blobs(1, [20, 20, 20], 4)
    model = SVC(kernel="linear").fit(rows, labels)
    plot.boundary(model, rows, labels, ax=ax)
    assert model.decision_function_shape == "ovr"
    pairs = model.set_params(decision_function_shape="ovo").decision_function(drawn(ax, "margin"))
    assert abs(abs(pairs) - 1).min(axis=1) == pytest.approx(0, abs=0.03)
    assert set(model.predict(drawn(ax, "margin"))) == {0, 1, 2}


def test_with_probabilities_the_boundary_is_where_they_are_equal(ax):
    model = SVC(probability=True, random_state=0).fit(X[20:], Y[20:])
    plot.boundary(model, X, Y, ax=ax)
    assert model.predict_proba(drawn(ax, "boundary")) == pytest.approx(0.5, abs=1e-3)


def test_any_classifier_has_a_boundary(ax):
    rows = [[0, 0], [0, 1], [2, 0], [2, 1]]
    plot.boundary(KNeighborsClassifier(1).fit(rows, list("aabb")), rows, list("aabb"), ax=ax)
    assert drawn(ax, "boundary")[:, 0] == pytest.approx(1, abs=0.02)
    assert legend(ax) == ["a", "b", "boundary"]


def test_one_class(ax):
    model = OneClassSVM(nu=0.2).fit(X)
    plot.boundary(model, X, ax=ax)
    assert model.decision_function(drawn(ax, "boundary")) == pytest.approx(0, abs=0.01)
    assert legend(ax) == ["inlier", "outlier", "boundary", "support vector"]


def test_regression_on_one_column_has_a_curve_and_a_tube(ax):
    x, y = X[:, :1], np.sin(X[:, 0])
    model = SVR(epsilon=0.2).fit(x, y)
    plot.boundary(model, x, y, ax=ax)
    along, curve = ax.lines[0].get_data()
    assert curve == pytest.approx(model.predict(along[:, None]))
    tube = ax.collections[0].get_paths()[0].vertices
    assert abs(tube[:, 1] - model.predict(tube[:, :1])) == pytest.approx(0.2)
    assert drawn(ax, "support") == sorted(np.column_stack([x, y])[model.support_].tolist())


def test_regression_on_two_columns_shades_points_and_surface_alike(ax):
    plot.boundary(SVR().fit(X, X.sum(axis=1)), X, X.sum(axis=1), ax=ax)
    surface, dots, _ = ax.collections
    assert surface.norm is dots.norm
    assert (dots.norm.vmin, dots.norm.vmax) == (X.sum(axis=1).min(), X.sum(axis=1).max())


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
def test_wide_data_is_sliced_at_its_median(ax, form):
    rows = np.random.default_rng(0).normal(size=(61, 5))
    labels = rows @ [0.3, 1, 0, 1, 0] > 0
    model = SVC(kernel="linear").fit(form(rows), labels)
    plot.boundary(model, form(rows), labels, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("column 1", "column 3")
    assert (
        ax.texts[0].get_text() == "A slice through 2 of 5 columns, the others held at their median"
    )
    points = np.tile(np.median(rows, axis=0), (len(drawn(ax, "boundary")), 1))
    points[:, [1, 3]] = drawn(ax, "boundary")
    assert model.decision_function(points) == pytest.approx(0, abs=1e-9)
    assert drawn(ax, "support") == sorted(rows[model.support_][:, [1, 3]].tolist())


def test_a_raw_table_is_sliced_on_the_columns_that_the_model_uses(ax):
    frame = pd.DataFrame({"id": range(61), "a": X[:, 0], "b": X[:, 1].astype(str)})
    frame["kind"] = np.resize(["p", "q", "q"], 61)
    frame.loc[0, "a"], frame.loc[1, "b"] = np.nan, "?"
    before = frame.copy()
    model = AutoSVC(C=1, gamma=0.5, cv=0, probability=False, drop=["id"]).fit(frame, Y)
    plot.boundary(model, frame, Y, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    assert ax.texts[0].get_text().endswith("median or mode\n59 of 61 rows shown")
    edge = pd.DataFrame(drawn(ax, "boundary"), columns=["a", "b"]).assign(kind="q")
    assert model.decision_function(edge) == pytest.approx(0, abs=0.01)
    assert frame.equals(before)


def test_dates_make_an_axis(ax):
    days = pd.DataFrame({"day": pd.date_range("1970-01-01", periods=60), "id": range(60)})
    y = 100 * np.sin(np.arange(60) / 9)
    model = AutoSVR(C=10, gamma=1, epsilon=0.01, cv=0, drop=["id"], keep=["day"]).fit(days, y)
    along, curve = plot.boundary(model, days, y, ax=ax).lines[0].get_data()
    assert np.interp(np.arange(60), along, curve) == pytest.approx(model.predict(days), abs=0.1)


def test_what_cannot_be_drawn_says_why():
    with pytest.raises(NotFittedError):
        plot.boundary(SVC(), X, Y)
    with pytest.raises(ValueError, match="1 features"):
        plot.boundary(SVC().fit(X, Y), X[:, :1], Y)
    with pytest.raises(ValueError, match="precomputed"):
        plot.boundary(SVC(kernel="precomputed").fit(X @ X.T, Y), X @ X.T, Y)


def test_scikit_learns_machine_on_sparse_rows(ax):
    model = svm.SVC().fit(rows := sp.csr_matrix(X), Y)
    plot.boundary(model, rows, Y, ax=ax)
    assert model.decision_function(drawn(ax, "boundary")) == pytest.approx(0, abs=0.01)


def test_without_targets_only_the_rows_shown_are_predicted(ax):
    rows, model = np.random.default_rng(0).normal(size=(2500, 2)), SVR().fit(X, X[:, 0])
    dots = plot.boundary(model, rows, ax=ax).collections[1]
    assert dots.get_array().data == pytest.approx(model.predict(dots.get_offsets().data))
    assert ax.texts[0].get_text() == "2,000 of 2,500 rows shown"


def test_a_linear_classifier_has_margins_and_no_support_vectors(ax):
    plot.boundary(model := LinearSVC().fit(X, Y), X, Y, ax=ax)
    assert abs(model.decision_function(drawn(ax, "margin"))) == pytest.approx(1, abs=1e-6)
    assert legend(ax) == ["0", "1", "boundary", "margin"]


def test_linear_classes_meet_where_their_values_tie(ax):
    rows, y = blobs(0, [20, 20, 20], 2)
    plot.boundary(model := LinearSVC().fit(rows, y), rows, y, ax=ax)
    runner_up, top = np.sort(model.decision_function(drawn(ax, "boundary"))).T[-2:]
    assert np.quantile(top - runner_up, 0.9) < 1e-6
