"""The default solver against the float64 oracle, and properties that any fit must have."""

import os

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import blobs, gram, least_objective, problems_of, true_gap
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin.jit.threads import _libraries
from widemargin.solvers import SMO, Automatic
from widemargin.solvers.smo.newton import newton_step

KERNELS = [
    {"kernel": "rbf", "gamma": 0.5},
    {"kernel": "linear"},
    {"kernel": "poly", "gamma": 0.3, "coef0": 1.0},
    {"kernel": "laplacian", "gamma": 0.5},
]
ESTIMATORS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
seeded = settings(max_examples=15, deadline=None, derandomize=True, database=None)


@st.composite
def problems(draw):
    sizes = draw(st.lists(st.integers(1, 60), min_size=2, max_size=4))
    seed, width = draw(st.integers(0, 1000)), draw(st.sampled_from([2, 9, 70]))
    X, y = blobs(seed, sizes, 1.5, width)
    X[:, 2:] *= abs(X[:, 2:]) > draw(st.sampled_from([0, 1.7]))
    return X, y, draw(st.sampled_from(KERNELS)) | {"C": draw(st.sampled_from([0.1, 3, 50]))}


def values(X, y, arguments, on):
    return SVC(tol=1e-9, decision_function_shape="ovo", **arguments).fit(X, y).decision_function(on)


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel["kernel"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_reaches_the_optimum(kind, kernel, dtype):
    X, y = blobs(0, [40, 30, 35], 1.5, d=3)
    X = (X + 2).astype(dtype)
    model = kind(solver="smo", **kernel).fit(X, y)
    assert model.gap_ <= 1e-3
    assert true_gap(model, X, y) <= 1e-3
    assert model.objective_ == pytest.approx(least_objective(model, X, y), rel=1e-4)


def test_an_indefinite_kernel_reaches_a_stationary_point():
    X, y = blobs(1, [60, 60], 1)
    assert true_gap(SVC(kernel="sigmoid", gamma=2.0, coef0=-1.0).fit(X, y), X, y) <= 1e-3


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("width", [4, 120])
def test_a_small_cache_forces_nested_active_sets_and_keeps_the_answer(kind, width):
    X, y = blobs(2, [900, 700], 1, d=width)
    model = kind(gamma=2 / width, cache_size=0.5).fit(X, y)
    assert true_gap(model, X, y) <= 1e-3
    assert model.objective_ == pytest.approx(kind(gamma=2 / width).fit(X, y).objective_, rel=2e-4)


@pytest.mark.parametrize(
    ("C", "gamma", "tol"),
    [(1e4, 1e-4, 1e-3), (1e6, 1e-7, 1e-3), (1e3, 0.5, 1e-3), (10, 0.5, 1e-10)],
)
def test_float32_never_hides_a_gap(C, gamma, tol):
    X, y = blobs(3, [400, 400], 1, d=4)
    assert true_gap(SVC(C=C, gamma=gamma, tol=tol).fit(X, y), X, y) <= tol


def test_rounding_errors_that_add_up_hide_no_gap():
    random = np.random.default_rng(4)  # Few distinct rows, so many entries share one error.
    X, y = random.integers(2, size=(3000, 5)) * 1.7, random.integers(2, size=3000)
    assert true_gap(SVC(C=300, gamma=0.03).fit(X, y), X, y) <= 1e-3


def test_history_ends_at_the_result():
    model = SVC(gamma=0.5).fit(*blobs(5, [1500, 1500], 1))
    history = model.history_
    assert len(history) > 3
    assert (np.diff(history["objective"]) <= 1e-3).all()
    assert (np.diff(history["time"]) >= 0).all()
    assert (history["objective"][-1], history["gap"][-1]) == (model.objective_, model.gap_)


@seeded
@given(problems())
def test_row_order_does_not_matter(problem):
    X, y, arguments = problem
    order = np.random.default_rng(0).permutation(len(y))
    assert_allclose(values(X[order], y[order], arguments, X), values(X, y, arguments, X), atol=1e-5)


@seeded
@given(problems())
def test_swapping_labels_flips_the_sign(problem):
    X, y, arguments = problem
    assert_allclose(values(X, y > 0, arguments, X), -values(X, y == 0, arguments, X), atol=1e-5)


@seeded
@given(problems())
def test_sparse_input_gives_the_dense_answer(problem):
    X, y, arguments = problem
    expected, sparse = values(X, y, arguments, X), sp.csr_array(X)
    assert_allclose(values(sparse, y, arguments, X), expected, atol=1e-5)
    assert_allclose(values(X, y, arguments, sparse), expected, atol=1e-5)


@pytest.mark.parametrize("kind", [SVC, SVR])
def test_more_variables_than_the_pooled_workspace_holds(kind):
    X, y = blobs(15, [70_000 // 2 // (1 + (kind is SVR))] * 2, 9)
    y = y if kind is SVC else np.tanh(X[:, 0] / 9)
    model = kind(gamma=0.02).fit(X, y)
    beta, signs = np.zeros(len(y)), 2.0 * y - 1
    beta[model.support_] = model.dual_coef_[0]
    sums = gram(X, X[model.support_], gamma=0.02) @ model.dual_coef_[0]
    if kind is SVC:
        rises, falls = beta < (signs > 0), beta > -1.0 * (signs < 0)
        gap = (signs - sums)[rises].max() - (signs - sums)[falls].min()
    else:
        upward = y - sums - np.where(beta < 0, -0.1, 0.1)
        downward = y - sums - np.where(beta > 0, 0.1, -0.1)
        gap = upward[beta < 1].max() - downward[beta > -1].min()
    assert gap <= 1e-3
    assert abs(beta.sum()) < 1e-9
    assert model.support_.max() > 0.9 * len(y)


@pytest.mark.parametrize("threads", [3, 4 * os.cpu_count() + 1], ids=["three", "more than cores"])
@pytest.mark.parametrize("sizes", [[3000, 2000], [400, 300, 200], [9] * 20])
def test_the_number_of_threads_does_not_change_the_model(sizes, threads):
    X, y = blobs(6, sizes, 1, d=6)
    one, two = (SVC(n_threads=n, probability=True, random_state=0).fit(X, y) for n in (1, threads))
    assert_array_equal(one.probA_, two.probA_)
    assert_array_equal(one.dual_coef_, two.dual_coef_)
    assert_array_equal(one.decision_function(X), two.decision_function(X))


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("width", [3, 60])
def test_identical_rows_are_merged_and_shared_out_again(kind, width):
    random, count = np.random.default_rng(7), 2100 if kind in (SVR, NuSVR) else 4200
    distinct = random.normal(size=(300, width)) * (np.arange(width) < 3)
    X = distinct[random.integers(300, size=count)]
    y, weights = 3 * X[:, 0] + random.normal(size=count) > 0, random.uniform(0.1, 2, count)
    y = y * 1.0 if kind in (SVR, NuSVR) else y
    model = kind(gamma=0.5).fit(X, y, sample_weight=weights)
    assert true_gap(model, X, y, weights) <= 1e-3


def test_newton_steps_on_many_threads_keep_blas_on_one(monkeypatch):
    limits = []

    def after_its_own_block(*arguments):
        newton_step(*arguments)
        limits.extend(
            pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
        )

    monkeypatch.setattr("widemargin.solvers.smo.solver.newton_step", after_its_own_block)
    _libraries.cache_clear()
    with threadpool_limits(2):
        SVC(C=1e4, gamma=0.3, n_threads=2).fit(*blobs(8, [500, 500, 500], 1, d=3))
    assert set(limits) == {1}


def test_targets_too_large_for_float32_give_a_finite_model():
    X, _ = blobs(0, [400], 0)
    with pytest.warns(ConvergenceWarning):
        model = SVR(C=1e39).fit(X, X[:, 0] * 1e39)
    assert model.score(X, X[:, 0] * 1e39) > 0.9


def test_a_solver_that_wraps_another_is_not_passed_over():
    class Wrapper:
        calls = 0

        def solve(self, problem):
            self.calls += 1
            return SMO().solve(problem)

        def __getattr__(self, name):
            return getattr(SMO(), name)

    assert SVC(solver=Wrapper()).fit(*blobs(0, [9, 9, 9], 1)).solver.calls == 3


def test_newton_steps_spare_a_large_c_its_pair_updates(monkeypatch):
    X, y = blobs(8, [500, 500], 1, d=3)
    model = SVC(C=1e4, gamma=0.3).fit(X, y)
    assert true_gap(model, X, y) <= 1e-3
    monkeypatch.setattr("widemargin.solvers.smo.solver.newton_step", lambda *_: None)
    assert model.n_iter_[0] < SVC(C=1e4, gamma=0.3).fit(X, y).n_iter_[0] / 5


@pytest.mark.parametrize(("C", "width"), [(1, 3), (1e4, 3), (10, 80)])
def test_many_small_pairs_reach_the_optimum_in_shared_calls(C, width):
    X, y = blobs(9, [25] * 11 + [1], 2, d=width)
    X[:, 3:] *= abs(X[:, 3:]) > 2
    weights = np.random.default_rng(0).integers(1, 4, len(y)) * (np.arange(len(y)) % 7 != 0)
    model = SVC(C=C, gamma=0.1).fit(X, y, sample_weight=weights)
    assert true_gap(model, X, y, weights) <= 1e-3
    objective = sum(qp.objective(alpha) for qp, alpha in problems_of(model, X, y, weights))
    assert model.objective_ == pytest.approx(objective, rel=1e-4)


def test_a_hard_margin_starts_warm_from_a_balanced_point():
    X, y = blobs(10, [80, 80], 1.5)
    warm = SVC(C=np.inf, gamma=3, warm_start=True).fit(X, y).fit(X[::2], y[::2])
    assert abs(warm.dual_coef_.sum()) <= 1e-9 * abs(warm.dual_coef_).sum()
    assert true_gap(warm, X[::2], y[::2]) <= 1e-3


def test_settings_of_any_size_and_numeric_type_are_taken():
    X, y = blobs(11, [170, 170], 1)
    plain = SVC().fit(X, y).objective_
    assert SVC(n_threads=np.int64(2), max_iter=10**20).fit(X, y).objective_ == plain
    assert SVC(solver=SMO(max_iter=np.inf, cache_size=np.inf)).fit(X, y).objective_ == plain


@pytest.mark.parametrize("parent", [SMO, Automatic])
def test_a_subclass_sees_every_problem(parent):
    sizes = []

    class Counting(parent):
        def solve(self, problem):
            sizes.append(len(problem.rows))
            return super().solve(problem)

    SVC(solver=Counting(), probability=True).fit(*blobs(12, [50, 50], 1))
    assert sizes == [100, *[80] * 5]


def test_a_solver_with_solve_many_is_given_every_pair_with_its_folds():
    seen = []

    class Listing:
        def solve(self, problem):
            raise AssertionError("solve_many was passed over")

        def solve_many(self, problems):
            seen.extend((len(problem.rows), problem.folds.shape) for problem in problems)
            return SMO().solve_many(problems)

    X, y = blobs(12, [150, 100, 50], 1)
    ours, usual = (SVC(solver=s, probability=True, random_state=0) for s in (Listing(), "smo"))
    assert_array_equal(ours.fit(X, y).predict_proba(X), usual.fit(X, y).predict_proba(X))
    assert sorted(seen) == [(size, (5, size)) for size in (150, 200, 250)]


def test_a_solver_may_ask_for_rows_in_any_array():
    class Peeking(SMO):
        def solve(self, problem):
            rows, cols = problem.rows[::2], problem.rows[::-3].astype(np.int32)
            expected = gram(X[rows], X[cols], gamma=0.5)
            assert_allclose(problem.matrix.block(rows, cols), expected, atol=1e-5)
            assert_allclose(
                problem.matrix.apply(rows, cols, cols * 1.0), expected @ cols, rtol=1e-4
            )
            return super().solve(problem)

    X, y = blobs(13, [50, 50], 1)
    assert SVC(solver=Peeking(), gamma=0.5).fit(X, y).gap_ <= 1e-3


def test_a_problem_with_no_minimum_stops_with_a_warning():
    X, y = blobs(14, [90, 81], 1, d=5)
    with pytest.warns(ConvergenceWarning, match="no more progress"):
        SVC(kernel="sigmoid", gamma=2.0, C=np.inf, tol=1e-8, cache_size=0.001).fit(X, y)
