"""Inputs that have tripped SVM libraries."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracle import blobs, gram, true_gap
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

ESTIMATORS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
TIGHT = {"tol": 1e-6}


def output(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_same(first, second, X, X_second=None):
    assert_allclose(
        output(first, X), output(second, X if X_second is None else X_second), atol=2e-3
    )


def warned(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(X, y)
    assert np.isfinite(output(model, X)).all()
    return any(warning.category is ConvergenceWarning for warning in caught)


def test_a_class_of_no_weight_is_dropped():
    X, y = blobs(1, [30, 30, 30], 2.5)
    y = 10 * (y + 1)
    model = SVC(gamma=0.5, **TIGHT).fit(X, y, sample_weight=y != 10)
    expected = SVC(gamma=0.5, **TIGHT).fit(X[30:], y[30:])
    assert model.classes_.tolist() == [20, 30]
    assert_array_equal(model.predict(X), expected.predict(X))
    assert_same(model, expected, X)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_support_indexes_the_callers_rows(kind):
    X, y = blobs(2, [40, 40], 1)
    weights = np.arange(80) % 3 != 0
    model = kind(gamma=0.5).fit(X, y, sample_weight=weights)
    assert_array_equal(X[model.support_], model.support_vectors_)
    assert weights[model.support_].all()
    assert true_gap(model, X, y, weights) <= 1e-3


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_weight_is_refused(kind, bad):
    X, y = blobs(3, [20, 20], 1.5)
    with pytest.raises(ValueError, match=r"weight.*row 7"):
        kind().fit(X, y, sample_weight=np.where(np.arange(40) == 7, bad, 1))


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_weights_repeat_rows_for_gamma_and_class_balance_too(kind, container):
    X, y = blobs(4, [40, 20], 1)
    weights = np.where(y == 0, 1 + np.arange(60) % 4, 1)
    X[:5] *= 10
    weights[:5] = 0
    settings = TIGHT | ({"class_weight": "balanced"} if kind in (SVC, NuSVC) else {})
    weighted = kind(**settings).fit(container(X), y, sample_weight=weights)
    assert_same(weighted, kind(**settings).fit(X.repeat(weights, axis=0), y.repeat(weights)), X)


def test_nu_svc_heeds_class_weight():
    X, y = blobs(5, [60, 30], 1.5)
    by_class = NuSVC(gamma=0.5, class_weight={0: 1, 1: 3}, **TIGHT).fit(X, y)
    assert_same(by_class, NuSVC(gamma=0.5, **TIGHT).fit(X, y, sample_weight=1 + 2 * y), X)


def test_badly_scaled_columns_reach_the_linear_optimum():
    X, y = blobs(6, [100, 100], 1, d=3)
    X *= [1, 1e2, 1e4]
    assert true_gap(SVC(kernel="linear").fit(X, y), X, y) <= 1e-3


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_huge_constant_column_changes_nothing(kind, container):
    X, y = blobs(7, [50, 50], 1)
    wide = container(np.column_stack([X, np.full(100, 1e6)]))
    model = kind(kernel="linear", **TIGHT).fit(wide, y)
    assert_same(model, kind(kernel="linear", **TIGHT).fit(X, y), wide, X)
    assert model.coef_[0, 2] == 0


def test_overflow_is_an_error():
    X, y = blobs(8, [20, 20], 1.5)
    with pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly", degree=10, gamma=1).fit(X * 1e40, y)


def test_enormous_kernel_values_are_optimal_or_warn():
    X, y = blobs(8, [20, 20], 1.5)
    model = SVC(kernel="poly", degree=10, gamma=1)
    assert warned(model, X * 1e3, y) or true_gap(model, X * 1e3, y) <= 1e-3


def test_a_huge_c_reaches_the_optimum():
    X, y = blobs(9, [30, 30], 0.5)
    assert true_gap(SVC(C=1e8, gamma=0.5).fit(X, y), X, y) <= 1e-3


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("padding", [0, 60])
def test_timestamps_cost_no_accuracy(kernel, container, padding):
    t = np.pad(np.arange(100.0)[:, None], [(0, 0), (0, padding)])
    y, first = np.sin(t[:, 0] / 8), np.arange(1 + padding) == 0
    late = SVR(kernel=kernel, gamma=0.02, **TIGHT).fit(container(t + 1.7e9 * first), y)
    early = SVR(kernel=kernel, gamma=0.02, **TIGHT).fit(t, y)
    assert_same(late, early, container(t + (1.7e9 + 0.5) * first), t + 0.5 * first)


@pytest.mark.parametrize("padding", [0, 60])
def test_clusters_far_apart_cost_no_accuracy(padding):
    t = np.r_[np.arange(50.0), 1.7e9 + np.arange(50)]
    X, y = np.pad(t[:, None], [(0, 0), (0, padding)]), np.sin(np.arange(100) / 8)
    model = SVR(gamma=0.02).fit(X, y)
    assert true_gap(model, X, y) <= 1e-3
    expected = gram(X, model.support_vectors_, gamma=0.02) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.predict(X), expected, atol=1e-9)


def test_constant_data_has_a_gamma_of_one():
    model = OneClassSVM(nu=0.5).fit(np.full((20, 3), 0.1))
    distances = np.array([0, 0.5, 1, 2])
    points = 0.1 + distances[:, None] * [1, 0, 0]
    assert_allclose(model.score_samples(points), 10 * np.exp(-(distances**2)))


def test_conflicting_duplicates_go_by_majority():
    grid = np.indices((4, 4)).reshape(2, -1).T
    labels = np.random.default_rng(12).choice([-1, 1], 16)
    model = SVC(C=10, gamma=2, **TIGHT).fit(
        np.tile(grid, (4, 1)), np.r_[labels, labels, labels, -labels]
    )
    assert_allclose(model.decision_function(grid), labels, atol=2e-3)


def test_a_margin_of_zero_is_an_error():
    X, y = blobs(12, [20, 20], 1.5)
    with pytest.raises(ValueError, match="margin"):
        NuSVC(gamma=0.5).fit(np.r_[X, X], np.r_[y, 1 - y])


def test_a_tiny_nu_gives_the_smallest_region():
    X, _ = blobs(13, [200], 0)
    tiny, least = (OneClassSVM(gamma=0.1, nu=nu).fit(X) for nu in (1e-6, 1 / 200))
    assert_allclose(tiny.decision_function(X) / 2e-4, least.decision_function(X), atol=2e-3)
    assert (tiny.predict(X) == 1).sum() > 190


def test_a_nu_of_one_gives_the_row_sums():
    X, _ = blobs(13, [200], 0)
    model = OneClassSVM(gamma=0.1, nu=1).fit(X)
    assert_allclose(model.score_samples(X), gram(X, X, gamma=0.1).sum(axis=1))
    assert model.decision_function(X).max() <= 0


def test_a_hard_margin_separates():
    X = np.array([(-1, 0), (-3, 1), (-2, -2), (1, 0), (2, 2), (4, -1)])
    model = SVC(kernel="linear", C=np.inf, **TIGHT).fit(X, [0, 0, 0, 1, 1, 1])
    assert_allclose(model.decision_function(X), X[:, 0], atol=2e-3)


def test_a_hard_margin_on_overlapping_classes_ends_with_a_warning():
    assert warned(SVC(kernel="linear", C=np.inf), *blobs(14, [30, 30], 0.5))


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("y", [np.full(30, 7.0), np.linspace(6.95, 7.05, 30)])
def test_targets_inside_the_tube_need_no_support_vectors(container, kernel, y):
    X = container(blobs(15, [30], 0)[0])
    model = SVR(kernel=kernel, epsilon=0.1).fit(X, y)
    assert len(model.support_) == 0
    assert_allclose(model.predict(X), np.full(30, 7.0))


def test_nu_is_bounded_by_the_smaller_class():
    X, y = blobs(16, [90, 10], 2)
    with pytest.raises(ValueError, match=r"nu=0\.21 is too large"):
        NuSVC(gamma=0.5, nu=0.21).fit(X, y)
    assert true_gap(NuSVC(gamma=0.5, nu=0.19, **TIGHT).fit(X, y), X, y) <= 1e-6


def test_tied_votes_go_to_the_best_supported_class():
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(*blobs(17, [8, 8, 8], 1.5))
    points = np.random.default_rng(0).uniform(-3, 3, (50_000, 2))
    ab, ac, bc = model.decision_function(points).T
    tied = ((ab > 0) == (bc > 0)) & ((ab > 0) != (ac > 0))
    assert tied.sum() > 10
    assert_array_equal(
        model.predict(points[tied]), np.argmax([ab + ac, bc - ab, -ac - bc], axis=0)[tied]
    )
    assert not model.set_params(break_ties=False).predict(points[tied]).any()


def test_predict_agrees_with_the_probabilities():
    X, y = blobs(18, [180, 20], 1)
    model = SVC(class_weight="balanced", probability=True, random_state=0).fit(X, y)
    probabilities = model.predict_proba(X)
    assert_array_equal(model.predict(X), probabilities.argmax(axis=1))
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities[y == 1, 1].mean() > probabilities[y == 0, 1].mean() + 0.1


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_probabilities_from_very_few_rows(kind, size):
    X, y = blobs(19, [size, size], 5)
    for seed in range(10):
        probabilities = kind(probability=True, random_state=seed).fit(X, y).predict_proba(X)
        assert (probabilities[np.arange(len(y)), y] > 0.5).all()


def test_probabilities_of_rare_classes():
    X, y = blobs(20, [30, 30, 2, 1], 10)
    probabilities = SVC(C=10, probability=True, random_state=0).fit(X, y).predict_proba(X)
    assert probabilities.shape == (63, 4)
    assert_array_equal(probabilities.argmax(axis=1), y)


@pytest.mark.parametrize("writeable", [True, False])
@pytest.mark.parametrize("quirk", ["reversed", "halves", "int64"])
def test_unusual_sparse_matrices_are_read_and_left_alone(quirk, writeable):
    X, y = blobs(21, [30, 30], 1.5, d=6)
    X[abs(X) < 0.5] = 0
    odd = sp.csr_matrix(X[:, ::-1] if quirk == "reversed" else X)
    odd = sp.csr_matrix(
        {
            "reversed": (odd.data, 5 - odd.indices, odd.indptr),
            "halves": (odd.data.repeat(2) / 2, odd.indices.repeat(2), 2 * odd.indptr),
            "int64": (odd.data, odd.indices, odd.indptr),
        }[quirk],
        X.shape,
    )
    if quirk == "int64":
        odd.indices, odd.indptr = odd.indices.astype(np.int64), odd.indptr.astype(np.int64)
    parts = odd.data, odd.indices, odd.indptr
    copies = [part.copy() for part in parts]
    for part in parts:
        part.flags.writeable = writeable
    assert_same(SVC(**TIGHT).fit(odd, y), SVC(**TIGHT).fit(X, y), odd, X)
    assert all(map(np.array_equal, (odd.data, odd.indices, odd.indptr), copies, strict=True))


def test_the_scale_of_a_custom_kernel_does_not_hide_the_margin():
    X, y = blobs(25, [30, 30], 2)
    faint = NuSVC(kernel=lambda a, b: 1e-14 * a @ b.T, **TIGHT).fit(X, y)
    assert_same(faint, NuSVC(kernel="linear", **TIGHT).fit(X, y), X)
