"""Inputs on which typical rounding errors are a poor guide to the true ones."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from oracle import blobs, gram, problems_of, true_gap
from sklearn.exceptions import ConvergenceWarning

import widemargin
from widemargin import SVC, SVR, NuSVC, OneClassSVM
from widemargin.solvers.smo import duplicates


def sizes_and_ages(count=3000):
    """Like shellfish: every column follows one size, and the many classes overlap."""
    random = np.random.default_rng(0)
    size = random.uniform(0.1, 0.8, count)
    X = size[:, None] ** [1, 1, 1, 3, 3, 3, 3] + 0.02 * random.normal(size=(count, 7))
    return X, np.clip(np.rint(20 * size + 3 * random.normal(size=count)), 1, 20)


def people(seed, count=2000):
    """Like a census: an age, a weight of about 1e5, years of school, two rare sums, and hours."""
    random = np.random.default_rng(seed)
    X = np.rint(
        abs(random.normal([39, 2e5, 10, 8e3, 1900, 40], [13, 1e5, 3, 2e4, 400, 12], (count, 6)))
    )
    X[:, 3:5] *= random.random((count, 2)) < 0.07
    return X, X @ [0.04, 0, 0.3, 3e-4, 7e-4, 0.04] + random.logistic(size=count) > 8


def test_many_classes_get_the_float64_label_in_any_batch():
    X, y = sizes_and_ages()
    model = SVC(C=1000, gamma=1e-3).fit(X, y)
    labels = model.predict(X)
    assert_array_equal(labels, model.classes_[model.decision_function(X).argmax(axis=1)])
    assert_array_equal(labels[::10], [model.predict(row[None])[0] for row in X[::10]])


@pytest.mark.parametrize("seed", [2, 3])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_linear_gap_holds_for_the_models_own_values_on_unscaled_columns(
    seed, container, tmp_path
):
    X, y = people(seed)
    model = SVC(kernel="linear").fit(container(X), y)
    ((qp, alpha),) = problems_of(model, X, y, gamma=1)
    values = model.decision_function(container(X))
    assert qp.gap(alpha, -qp.signs * values - 1) <= model.tol
    widemargin.save(model, tmp_path / "model.json")
    assert_array_equal(
        widemargin.load(tmp_path / "model.json").decision_function(container(X)), values
    )


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_linear_model_loses_nothing_to_a_huge_offset(container):
    X, y = blobs(0, [250, 250], 1, d=4)
    X = 0.3 * X + [1e13, -1e13, 0, 0]
    model = SVC(kernel="linear", C=10).fit(container(X), y)
    ((qp, alpha),) = problems_of(model, X, y, gamma=1)
    assert qp.gap(alpha, -qp.signs * model.decision_function(container(X)) - 1) <= model.tol


@pytest.mark.parametrize("solver", ["auto", "smo"])
def test_a_precomputed_kernel_is_audited_as_the_model_reads_it(solver):
    X, y = blobs(1, [300, 300], 1, d=5)
    K = gram(X, X, gamma=0.1) * (1 + 6e-8 * np.random.default_rng(0).uniform(-1, 1, (600, 600)))
    model = SVC(kernel="precomputed", C=1e4, solver=solver).fit(K, y)
    assert true_gap(model, X, y, kernel=lambda *_: K) <= model.tol


@pytest.mark.parametrize("seed", range(3))
def test_a_huge_c_with_weights_is_optimal_or_warns(seed, recwarn):
    X, y = blobs(seed, [40, 40], 0.5)
    weights = np.random.default_rng(seed).uniform(0.1, 10, len(y))
    model = SVC(C=1e8, gamma=0.5).fit(X, y, sample_weight=weights)
    assert (model.gap_ > model.tol) == bool(recwarn.list)
    assert recwarn.list or true_gap(model, X, y, weights) <= model.tol


def test_weights_beyond_float32_end_at_the_optimum():
    X, y = blobs(1, [100, 100], 1)
    X, y = np.r_[X, X[:5]], np.r_[y, 1 - y[:5]]
    model = NuSVC(nu=0.7, gamma=0.5).fit(X, y, sample_weight=(weights := np.full(len(y), 1e39)))
    assert true_gap(model, X, y, weights) <= model.tol


def test_a_product_of_sparse_kernels_gives_a_row_the_same_value_in_any_batch():
    X = sp.random_array((400, 300), density=0.03, rng=np.random.default_rng(0), format="csr")
    model = SVC(kernel="laplacian(gamma=0.1) * rbf(gamma=0.1)").fit(X, np.arange(400) % 2)
    singly = [model.decision_function(X[[row]])[0] for row in range(20)]
    assert_array_equal(model.decision_function(X)[:20], singly)


def test_the_errors_of_like_rows_add_up_and_still_hide_no_gap():
    random = np.random.default_rng(3)
    X = random.normal(size=(3, 4))[random.integers(3, size=20_000)]
    X += 1e-12 * random.normal(size=X.shape)
    model, alpha = OneClassSVM(gamma=0.001).fit(X), np.zeros(len(X))
    alpha[model.support_] = model.dual_coef_[0]
    points, group = np.unique(X.round(6), axis=0, return_inverse=True)
    points = X[[np.argmax(group == k) for k in range(len(points))]]
    sums = (gram(points, points, gamma=0.001) @ np.bincount(group, alpha))[group]
    assert sums[alpha > 0].max() - sums[alpha < 1].min() <= model.tol


@pytest.mark.parametrize("solver", ["smo", "simple-smo"])
def test_a_gap_finer_than_float64_can_show_is_not_claimed(solver):
    X, y = np.array([[0.0], [1.0]]), np.array([0.0, 1]) + 1e14
    with pytest.warns(ConvergenceWarning, match="float64 cannot vouch"):
        model = SVR(C=100, epsilon=0, gamma=1, solver=solver, random_state=0).fit(X, y)
    assert model.gap_ > model.tol


def test_merged_rows_are_audited_apart_if_parting_them_could_hide_a_gap(monkeypatch):
    X, y = blobs(0, [1100, 1100], 1)
    X, y = X.repeat(2, axis=0), y.repeat(2)
    shared_out = duplicates.Duplicates.shared_out

    def carelessly(copies, totals, upper):
        alpha = shared_out(copies, totals, upper)
        return np.where(alpha < upper, 0.9 * alpha, alpha)

    monkeypatch.setattr(duplicates.Duplicates, "shared_out", carelessly)
    model = OneClassSVM(gamma=1, nu=0.1).fit(X)
    assert true_gap(model, X) <= model.tol


@pytest.mark.parametrize("probability", [False, True])
def test_one_pair_without_a_margin_leaves_the_other_classes_right(probability, tmp_path):
    y = np.repeat(list("abcd"), 50)
    X = np.random.default_rng(0).normal(size=(200, 2))
    X += np.repeat([[0, 0], [0, 0], [12, 0], [0, 12]], 50, axis=0)
    with pytest.warns(ConvergenceWarning, match="'a' and 'b' overlap"):
        model = NuSVC(kernel="linear", nu=0.3, probability=probability, random_state=0).fit(X, y)
    widemargin.save(model, tmp_path / "model.json")
    for labels in (model.predict(X), widemargin.load(tmp_path / "model.json").predict(X)):
        assert_array_equal(labels[100:], y[100:])
        assert set(labels[:100]) <= {"a", "b"}
