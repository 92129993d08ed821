"""`LinearSVC` and `LinearSVR` solve their namesakes' problems, and fit in with the library."""

import pickle
import signal
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracle import blobs
from sklearn import clone, svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import SVC, AutoSVC, AutoSVR, LinearSVC, LinearSVR, Tuned, cross_validate, l1_min_c
from widemargin.solvers.linear.solver import LinearSolver

X, Y = blobs(0, [90, 80, 70], 1.5, d=5)
HEIGHTS = X @ [3, -2, 1, 0, 0] + np.sin(np.arange(len(X)) ** 2) + 4
WEIGHTS = np.arange(len(X)) % 4
CLASSIFIERS = [{}, {"loss": "hinge"}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}]
REGRESSORS = [{"epsilon": 0.3}, {"loss": "squared_epsilon_insensitive", "epsilon": 0.3}]
CASES = [(LinearSVC(**s), y) for s in CLASSIFIERS for y in (Y, Y == 1)]
CASES += [(LinearSVR(**s), HEIGHTS) for s in REGRESSORS]
every_case = pytest.mark.parametrize(("model", "y"), CASES)


def outputs(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


@parametrize_with_checks([LinearSVC(), LinearSVR()])
def test_estimator_checks(estimator, check, monkeypatch):
    if "array_api" in check.func.__name__:  # It is skipped otherwise.
        monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@every_case
@pytest.mark.parametrize(
    "extra", [{"intercept_scaling": 3, "C": 0.1}, {"fit_intercept": False, "C": 0.1}]
)
def test_matches_scikit_learn(model, y, extra):
    if isinstance(model, LinearSVC):
        extra = extra | {"class_weight": {1: 2.5}}
    ours = clone(model).set_params(tol=1e-12, **extra).fit(X, y, WEIGHTS + 1)
    theirs = getattr(svm, type(model).__name__)()
    theirs.set_params(**{name: ours.get_params()[name] for name in theirs.get_params()})
    with warnings.catch_warnings(action="ignore"):
        theirs.set_params(max_iter=20_000, tol=1e-8, random_state=0).fit(X, y, WEIGHTS + 1)
    for name in ("coef_", "intercept_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-3)
    assert (type(ours.n_iter_), ours.gap_ <= 1e-12) == (int, True)


@every_case
def test_a_weight_repeats_a_row(model, y):
    model, wild = clone(model).set_params(tol=1e-13), X + 1e30 * (WEIGHTS == 0)[:, None]
    if isinstance(model, LinearSVC):
        model.set_params(class_weight="balanced")
    repeated = clone(model).fit(X.repeat(WEIGHTS, axis=0), y.repeat(WEIGHTS))
    assert_allclose(model.fit(wild, y, WEIGHTS).coef_, repeated.coef_, atol=1e-5)


def test_a_class_of_no_weight_is_dropped():
    model = LinearSVC(tol=1e-12).fit(X, Y, Y > 0)
    assert model.classes_.tolist() == [1, 2]
    assert_allclose(model.coef_, LinearSVC(tol=1e-12).fit(X[Y > 0], Y[Y > 0]).coef_, atol=1e-6)


def reversed_with_long_indices(rows):
    matrix = sp.csr_array(rows[:, ::-1])
    matrix.indices, matrix.indptr = 4 - matrix.indices.astype(int), matrix.indptr.astype(int)
    for part in (matrix.data, matrix.indices, matrix.indptr):
        part.flags.writeable = False
    return matrix


@pytest.mark.parametrize(
    "container",
    [np.float32, np.asfortranarray, pd.DataFrame, sp.coo_matrix, reversed_with_long_indices],
)
def test_every_container_gives_the_same_model(container):
    rows = np.round(4 * X) / 4
    expected, model = LinearSVC().fit(rows, Y), LinearSVC().fit(container(rows), Y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-10)
    for fitted in (model, clone(model).fit(rows, Y).sparsify()):
        assert_allclose(outputs(fitted, container(rows)), outputs(expected, rows), atol=1e-10)


def test_many_sparse_rows_are_predicted_in_parts():
    model = LinearSVC().fit(*blobs(1, [20] * 9, 4, d=30))
    rows = np.random.default_rng(0).normal(size=(2001, 30))
    assert_allclose(outputs(model, sp.csr_array(rows)), rows @ model.coef_.T + model.intercept_)


def test_the_model_is_its_weights():
    rows = np.random.default_rng(0).normal(size=(5000, 40))
    model = LinearSVC("l1", C=0.001).fit(rows, rows[:, 7] > 0)
    assert len(pickle.dumps(model)) < 1500
    assert model.sparsify().coef_.indices.tolist() == [7]
    model.densify().coef_ *= -1
    model.intercept_ = np.zeros(1)
    assert_array_equal(model.predict(rows), rows[:, 7] < 0)
    with pytest.raises(NotFittedError):
        LinearSVC().sparsify()


@pytest.mark.parametrize("settings", CLASSIFIERS, ids=str)
@pytest.mark.parametrize("y", [Y, Y == 1], ids=["three", "two"])
def test_probabilities(settings, y):
    model = LinearSVC(probability=True, random_state=0, **settings).fit(X, y)
    shares = model.predict_proba(X)
    assert_allclose(shares.sum(axis=1), 1)
    assert_array_equal(model.predict(X), model.classes_[shares.argmax(axis=1)])
    assert_allclose(shares.mean(axis=0), np.bincount(y) / len(y), atol=0.03)
    assert np.log(shares[np.arange(len(y)), 1 * y]).mean() > -0.5
    assert_array_equal(model.coef_, LinearSVC(**settings).fit(X, y).coef_)
    assert not hasattr(LinearSVC(), "predict_proba")


def test_probabilities_come_from_held_out_rows():
    noise = np.random.default_rng(0).normal(size=(100, 300))
    model = LinearSVC(probability=True, random_state=0).fit(noise, np.arange(100) % 2)
    assert abs(model.predict_proba(noise) - 0.5).max() < 0.3


@pytest.mark.parametrize("sizes", [[1, 1], [3, 3], [30, 30, 2, 1]], ids=str)
def test_tiny_classes_are_their_own_most_probable(sizes):
    rows, y = blobs(20, sizes, 10)
    assert_array_equal(LinearSVC(probability=True, random_state=0).fit(rows, y).predict(rows), y)


@every_case
def test_a_warm_start_saves_steps_and_survives_other_data(model, y):
    model = clone(model).set_params(warm_start=True, tol=1e-10)
    cold = model.fit(X, y).n_iter_
    assert model.set_params(tol=1e-8).fit(X, y).n_iter_ <= 2 < cold
    for rows, targets in ((X, y[::-1]), (X[5:], y[5:]), (X[:, :3], y), (X[:, :3], y > y.mean())):
        expected = clone(model).fit(rows, targets).objective_
        assert model.fit(rows, targets).objective_ == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 1e-9}], ids=str)
def test_a_limit_warns_and_gives_the_gap(limit):
    with pytest.warns(ConvergenceWarning, match=f"above tol=0.0001.*{next(iter(limit))}") as caught:
        model = LinearSVC(loss="hinge", **limit).fit(X, Y)
    assert f"a gap of {model.gap_:.3g}" in str(caught[0].message)
    assert np.isfinite(outputs(model, X)).all()


def test_ctrl_c_leaves_the_last_fit_whole(monkeypatch):
    model = LinearSVC().fit(X, Y)
    before = model.coef_
    with monkeypatch.context() as patch:
        patch.setattr(
            "widemargin.watch.Watch.report", lambda *_: signal.raise_signal(signal.SIGINT)
        )
        with pytest.raises(KeyboardInterrupt):
            model.fit(X[:, :2], Y)
    assert (model.coef_ is before, model.n_features_in_) == (True, 5)


def test_shows_progress(capsys):
    LinearSVC(verbose=1, probability=True).fit(X, Y)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    "model",
    [
        *(LinearSVC(**{name: "wrong"}) for name in ("penalty", "loss", "multi_class", "dual")),
        *(LinearSVC(C=C) for C in (0, np.inf, np.nan, "1")),
        LinearSVC(fit_intercept="yes"),
        LinearSVC(intercept_scaling=0),
        LinearSVC(tol=0),
        LinearSVC(max_iter=2.5),
        LinearSVC(n_threads=0),
        LinearSVR(epsilon=-1),
        LinearSVR(loss="hinge"),
    ],
    ids=repr,
)
def test_a_bad_argument_is_named(model):
    name = repr(model).partition("(")[2].partition("=")[0]
    with pytest.raises(ValueError, match=f"^{name} must be"):
        model.fit(X, Y)


def spoilt(value, container=np.asarray):
    rows = X.copy()
    rows[7, 4] = value
    return container(rows)


def with_index(index):
    matrix = sp.csr_array(X)
    matrix.indices[11] = index
    return matrix


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (spoilt(np.nan), "NaN, first in row 7"),
        (spoilt(np.inf, sp.csr_array), "infinity, first in row 7"),
        (with_index(5), "column index outside"),
        (with_index(-1), "column index outside"),
        (X[:, 0], "Expected 2D array"),
    ],
)
def test_bad_rows_are_refused_even_where_the_weight_is_zero(rows, message):
    model = LinearSVC("l1", C=0.01).fit(X, Y)
    assert not model.coef_[:, 4].any()
    sparse = clone(model).fit(X, Y).sparsify()
    for call in (model.predict, sparse.predict, lambda rows: model.fit(rows, Y)):
        with pytest.raises(ValueError, match=message):
            call(rows)


@pytest.mark.parametrize(("scale", "C", "size"), [(1e200, 1, 1), (1, 1e308, 1), (1, 1, 1e200)])
def test_overflow_is_named(scale, C, size):
    with pytest.raises(ValueError, match="overflows"):
        LinearSVR(C=C, loss="squared_epsilon_insensitive").fit(scale * X, size * HEIGHTS)


@pytest.mark.parametrize("y", [Y, Y == 1], ids=["three", "two"])
def test_l1_min_c_is_where_the_first_weight_appears(y):
    least = l1_min_c(sp.csc_array(X), y, intercept_scaling=0.1)
    assert least == pytest.approx(svm.l1_min_c(X, y, intercept_scaling=0.1))
    fits = (LinearSVC("l1", C=k * least, intercept_scaling=0.1).fit(X, y) for k in (0.999, 1.001))
    assert [np.count_nonzero(model.coef_) for model in fits] == [0, 1]


@every_case
def test_cross_validate_scores_as_separate_fits_do(model, y):
    model, folds = clone(model).set_params(tol=1e-10), KFold(3, shuffle=True, random_state=0)
    expected = cross_val_score(model, X, y, cv=folds)
    assert_allclose(cross_validate(model, X, y, cv=folds).scores, expected, atol=1e-5)


def test_tuned_starts_each_fit_from_a_smaller_cost(monkeypatch):
    solved, solve = [], LinearSolver.solve_many

    def spy(solver, problems):
        solved.extend(problems)
        return solve(solver, problems)

    monkeypatch.setattr(LinearSolver, "solve_many", spy)
    tuned = Tuned(LinearSVR(), {"C": [10, 0.001, 0.01]}, cv=3).fit(X, HEIGHTS)
    warm = sorted(problem.C for problem in solved if problem.start is not None)
    assert (warm, len({problem.matrix for problem in solved[:-1]})) == ([0.01] * 3 + [10] * 3, 1)
    assert_array_equal(tuned.coef_, LinearSVR(C=10).fit(X, HEIGHTS).coef_)


@pytest.mark.parametrize(("model", "y"), [CASES[0], CASES[4], CASES[-2]])
def test_the_default_space_suits_any_scale(model, y):
    usual = cross_validate(model, X, y).scores.mean()
    scaled = clone(model).set_params(intercept_scaling=1e-3)
    assert Tuned(scaled, budget=12).fit(X / 1000, y).best_score_ > usual - 0.02


@pytest.mark.parametrize(
    "model",
    [LinearSVC(), Tuned(LinearSVC(), {"C": [0.1, 1]}), AutoSVC(kernel="linear", C=1, cv=0)],
    ids=["plain", "tuned", "auto"],
)
def test_feature_selection_finds_the_columns_that_matter(model):
    for selector in (RFE(model, n_features_to_select=2), SelectFromModel(model, threshold="mean")):
        assert selector.fit(X, Y).get_support(indices=True).tolist() == [0, 1]


def test_only_a_linear_model_has_weights():
    assert not hasattr(Tuned(SVC(), {"C": [1]}).fit(X, Y), "coef_")
    assert not hasattr(AutoSVC(C=1, gamma=1, cv=0).fit(X, Y), "coef_")
    assert not hasattr(Tuned(LinearSVC()), "coef_")


def test_an_automatic_model_gives_weights_in_the_columns_own_units():
    mass, blank, left = 1000 + 50 * X[:, 0], np.arange(len(X)) % 9 == 0, X[:, 1] > 0
    table = {
        "side": np.where(left, "l", "r"),
        "same": 0 * mass,
        "mass": np.where(blank, np.nan, mass),
    }
    model = AutoSVR(kernel="linear", C=1, epsilon=0.1, cv=0).fit(table, HEIGHTS)
    terms = {"side=l": left, "side=r": ~left, "same": 0 * mass, "mass is blank": blank}
    terms["mass"] = np.where(blank, mass[~blank].mean(), mass)
    assert model.coef_names_[2:] == ["same", "mass", "mass is blank"]
    rows = np.column_stack([terms[name] for name in model.coef_names_])
    assert_allclose(rows @ model.coef_[0] + model.intercept_, model.predict(table), atol=1e-8)

    sparse = sp.csr_array(np.maximum(X, 0) * [100, 1, 1, 0, 1])
    model = AutoSVC(kernel="linear", C=1, cv=0).fit(sparse, Y == 1)
    assert_allclose(sparse @ model.coef_[0] + model.intercept_, outputs(model, sparse), atol=1e-8)
