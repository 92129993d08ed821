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


def test_a_fold_without_a_margin_does_not_stop_the_calibration():
    X, y = np.array([[0.0], [0], [0], [-1], [0], [0], [0], [1]]), np.repeat([0, 1], 4)
    model = NuSVC(nu=1, kernel="linear", probability=True, random_state=3).fit(X, y)
    assert_allclose(model.decision_function([[-1], [1]]), [-1, 1])
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_the_nu_classifier_is_blind_to_the_scale_of_the_kernel():
    X, y = blobs(0, [100, 100], 1.5)
    plain, faint = (NuSVC(kernel="linear", tol=1e-6).fit(X * scale, y) for scale in (1, 1e-9))
    assert_allclose(faint.decision_function(X * 1e-9), plain.decision_function(X), atol=1e-4)


def test_kernel_values_too_small_for_float32_reach_the_optimum():
    X, _ = blobs(0, [200], 0)
    model = SVR(kernel="poly", gamma=1e-14, C=0.1, max_iter=100_000).fit(X, y := np.sin(X[:, 0]))
    assert true_gap(model, X, y) <= model.tol


def test_a_gap_that_rounding_holds_open_ends_early_with_a_warning():
    X, _ = blobs(0, [60], 0)
    with pytest.warns(ConvergenceWarning, match="no more progress"):
        model = SVR(kernel="poly", gamma=1).fit(X * [1, 1000], np.sin(X[:, 0]))
    assert model.n_iter_ < 10_000_000  # The limit is twice that.


@pytest.mark.parametrize("seed", range(4))
def test_variables_that_cancel_do_not_hide_a_gap(seed, recwarn):
    X, _ = blobs(seed, [20], 0, d=30)
    X, y = X + 100, np.sin(X[:, 0])
    model = NuSVR(kernel="poly", gamma=1, coef0=1, nu=1).fit(X, y)
    assert recwarn.list or true_gap(model, X, y) <= 2 * model.tol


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


def test_a_textbook_example_comes_out_exactly():
    model = SVC(kernel="linear").fit([[0, 0], [2, 2], [3, 4]], [0, 1, 1])
    assert_array_equal(model.coef_, [[0.5, 0.5]])
    assert_array_equal(model.intercept_, [-1])
