"""Problems at the edge of what floating point can decide. Each must end soon, and truthfully."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracle import blobs, gram, true_gap
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("rows", [1, 5])
def test_one_point_is_enough(kernel, rows):
    X = np.tile([1.0, 2.0], (rows, 1))
    assert_allclose(SVR(kernel=kernel).fit(X, np.ones(rows)).predict(X), 1)
    model = OneClassSVM(kernel=kernel, nu=1, gamma=1).fit(X)
    assert_allclose(model.score_samples(X), gram(X, X, kernel).sum(axis=1))
    assert -1e-9 < model.decision_function(X).max() <= 0


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_margin_of_zero_is_found_long_before_the_limit(kernel):
    X, y = make_moons(200, noise=0.2, random_state=0)
    with pytest.raises(ValueError, match="margin is 0"):
        NuSVC(nu=0.1, kernel=kernel, max_iter=2_000_000).fit(X, y)


@pytest.mark.parametrize("solver", ["auto", "smo", "gd"])
def test_a_fold_without_a_margin_does_not_stop_the_calibration(solver):
    X, y = np.array([[0.0], [0], [0], [-1], [0], [0], [0], [1]]), np.repeat([0, 1], 4)
    model = NuSVC(nu=1, kernel="linear", probability=True, random_state=3, solver=solver).fit(X, y)
    assert_allclose(model.decision_function([[-1], [1]]), [-1, 1], atol=1e-9)
    # Held out, no row is told apart, so the probabilities must not claim that any is.
    assert_allclose(model.predict_proba(X), 0.5, atol=0.2)


def test_the_nu_classifier_is_blind_to_the_scale_of_the_kernel():
    X, y = blobs(0, [100, 100], 1.5)
    plain, faint = (NuSVC(kernel="linear", tol=1e-6).fit(X * scale, y) for scale in (1, 1e-9))
    assert_allclose(faint.decision_function(X * 1e-9), plain.decision_function(X), atol=1e-4)


def test_kernel_values_too_small_for_float32_reach_the_optimum():
    X, _ = blobs(0, [300], 0)
    y = np.sin(X[:, 0])
    # With C scaled to match, this is the plain problem on entries near 1e-42.
    faint, plain = (
        SVR(kernel="poly", gamma=g, C=0.1 / g**3, tol=1e-5).fit(X, y) for g in (1e-14, 1)
    )
    assert true_gap(faint, X, y) <= faint.tol
    assert_allclose(faint.predict(X), plain.predict(X), atol=0.01)


def test_a_gap_that_rounding_holds_open_ends_early_with_a_warning():
    X, _ = blobs(0, [60], 0)
    with pytest.warns(ConvergenceWarning, match="no more progress"):
        model = SVR(kernel="poly", gamma=1).fit(X * [1, 1000], np.sin(X[:, 0]))
    assert model.n_iter_ < 2_000_000  # The limit is ten times that.
    assert model.fit_status_ == 1
    assert model.gap_ > model.tol


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("solver", ["auto", "smo"])
def test_variables_that_cancel_do_not_hide_a_gap(seed, solver):
    X, _ = blobs(seed, [20], 0, d=30)
    y, model = np.sin(X[:, 0]), NuSVR(kernel="poly", gamma=1, coef0=1, nu=1, solver=solver)
    assert true_gap(model.fit(X + 5, y), X + 5, y) <= model.tol
    with pytest.warns(ConvergenceWarning, match="float64 cannot vouch|no more progress"):
        model.fit(X + 1000, y)  # The entries are near 1e22, and their differences decide.
    assert model.gap_ > model.tol


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_wild_values_in_a_row_of_no_weight_change_nothing(kind, kernel, container):
    X, y = blobs(0, [30, 30], 1.5)
    X += 2
    X[0], weights = 1e9, np.arange(60) > 0
    masked = kind(kernel=kernel, tol=1e-6).fit(container(X), y, sample_weight=weights)
    dropped = kind(kernel=kernel, tol=1e-6).fit(X[1:], y[1:])
    method = "decision_function" if hasattr(kind, "decision_function") else "predict"
    assert_allclose(getattr(masked, method)(X[1:]), getattr(dropped, method)(X[1:]), atol=2e-3)
    assert X[0, 0] == 1e9


def test_on_few_rows_a_kernel_of_ones_own_can_be_checked_against_the_linear_one():
    X, y = blobs(0, [50, 50, 40], 1.5)
    named = SVC(kernel="linear").fit(X, y)
    function = SVC(kernel=lambda a, b: a @ b.T).fit(X, y)
    assert_allclose(function.dual_coef_, named.dual_coef_, atol=1e-7)


def test_a_textbook_example_comes_out_exactly():
    model = SVC(kernel="linear").fit([[0, 0], [2, 2], [3, 4]], [0, 1, 1])
    assert_array_equal(model.coef_, [[0.5, 0.5]])
    assert_array_equal(model.intercept_, [-1])
