"""Every loss and penalty reaches the optimum by each method, and its gap is a true bound."""

from dataclasses import replace
from functools import cache

import linear_oracle
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from widemargin.jit.threads import Team
from widemargin.linear_problems import LinearProblem, LinearStart
from widemargin.matrix.design import DesignMatrix
from widemargin.solvers.linear import hessian, solver
from widemargin.solvers.linear.solver import LinearSolver
from widemargin.watch import Watch

FORMS = [
    ("squared_hinge", "l2"),
    ("hinge", "l2"),
    ("squared_hinge", "l1"),
    ("crammer_singer", "l2"),
    ("epsilon_insensitive", "l2"),
    ("squared_epsilon_insensitive", "l2"),
]
every_form = pytest.mark.parametrize(("loss", "penalty"), FORMS)


def drawn(loss, count=40, width=6, density=0.7):
    random = np.random.default_rng(0)
    X = random.normal(size=(count, width)) * (random.random((count, width)) < density)
    X[1], X[2] = X[0], 0
    y = X @ random.normal(size=width) / np.sqrt(width * density) + random.normal(0.5, 0.5, count)
    return X, y if "epsilon" in loss else np.digitize(y, [0, 1]), random.integers(0, 4, count) / 2


def posed(X, y, weights, loss, penalty, C=2.0, threads=1):
    matrix, outputs = DesignMatrix.of(X, 1.5, Team(threads)), 3 if loss == "crammer_singer" else 1
    return LinearProblem(matrix, y, weights, C, loss, penalty, epsilon=0.2, outputs=outputs)


def objective(solution, X, y, weights, loss, penalty, C=2.0):
    rows = np.c_[X, np.full(len(X), 1.5)]
    return linear_oracle.objective(solution.coefficients, rows, y, C * weights, loss, penalty, 0.2)


@cache
def least(loss, penalty):
    X, y, weights = drawn(loss)
    rows = np.c_[X, np.full(len(X), 1.5)]
    return linear_oracle.minimum(rows, y, 2 * weights, loss, penalty, 0.2)[0]


@pytest.fixture(params=["factorised", "descent", "conjugate gradients"])
def pose(request, monkeypatch):
    """Treat small data as wide, so that the oracle can check the methods for wide data."""
    if request.param == "descent":
        monkeypatch.setattr(solver, "PATIENCE", 10_000)
    if request.param == "conjugate gradients":
        monkeypatch.setattr(solver, "PATIENCE", 0)
        monkeypatch.setattr(hessian, "LARGEST_SYSTEM", 0)

    def pose(*arguments):
        problem = posed(*arguments)
        narrow = request.param == "factorised"
        return replace(problem, matrix=replace(problem.matrix, narrow=narrow))

    return pose


@every_form
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_reaches_the_optimum(pose, loss, penalty, container):
    X, y, weights = drawn(loss)
    solution = LinearSolver(1e-9).solve(pose(container(X), y, weights, loss, penalty))
    assert (solution.stop, solution.gap <= 1e-9) == ("converged", True)
    assert solution.objective == pytest.approx(objective(solution, X, y, weights, loss, penalty))
    assert solution.objective == pytest.approx(least(loss, penalty), rel=1e-7)


@every_form
@pytest.mark.parametrize("max_iter", [0, 1, 3, 6])
def test_the_gap_is_a_true_bound_from_any_start(pose, loss, penalty, max_iter):
    X, y, weights = drawn(loss)
    problem, random = pose(X, y, weights, loss, penalty), np.random.default_rng(1)
    wild = LinearStart(*(5 * random.normal(size=(problem.outputs, n)) for n in (7, 40)))
    for start in (None, wild):
        solution = LinearSolver(1e-9, max_iter).solve(replace(problem, start=start))
        reached = objective(solution, X, y, weights, loss, penalty)
        assert reached * (1 - solution.gap) <= least(loss, penalty) * (1 + 1e-9)
        assert solution.n_iter <= max_iter
        assert solution.stop == ("converged" if solution.gap <= 1e-9 else "max_iter")


@every_form
def test_a_solution_is_a_quick_start(pose, loss, penalty):
    problem = pose(*drawn(loss), loss, penalty)
    cold = LinearSolver(1e-7).solve(problem)
    warm = LinearSolver(1e-5).solve(replace(problem, start=cold))
    assert (warm.stop, warm.n_iter <= max(cold.n_iter / 3, 1)) == ("converged", True)


@every_form
@pytest.mark.parametrize("C", [1e-5, 1, 1e5])
@pytest.mark.parametrize("shape", [(150, 5), (30, 200)], ids=str)
def test_converges_at_any_cost_on_unscaled_columns(loss, penalty, C, shape):
    X, y, weights = drawn(loss, *shape)
    X[:, :3] = X[:, :3] * [1e3, 1e-2, 10] + [0, 0, 2000]
    solution = LinearSolver().solve(posed(X, y, weights, loss, penalty, C))
    assert solution.stop == "converged"
    reached = objective(solution, X, y, weights, loss, penalty, C)
    assert solution.objective == pytest.approx(reached, rel=1e-5)


@every_form
@pytest.mark.parametrize("shape", [(40, 6), (30, 200)], ids=str)
def test_a_tol_below_rounding_ends_at_the_best_point(loss, penalty, shape):
    solution = LinearSolver(1e-30).solve(posed(*drawn(loss, *shape), loss, penalty, 100))
    assert (solution.stop, solution.gap < 1e-9) == ("stalled", True)


@pytest.mark.parametrize(("loss", "penalty"), FORMS[:3])
@pytest.mark.parametrize("shape", [(30_000, 30, 1), (1000, 4000, 0.2)], ids=str)
def test_threads_change_nothing(loss, penalty, shape):
    data = drawn(loss, *shape)
    one, three = (LinearSolver().solve(posed(*data, loss, penalty, 0.002, n)) for n in (1, 3))
    assert one.stop == "converged"
    assert_array_equal(one.coefficients, three.coefficients)


def test_heeds_its_watch(pose):
    problem, heard = pose(*drawn("hinge"), "hinge", "l2"), []
    problem.watch.listener = lambda _, gap: heard.append(gap)
    LinearSolver().solve(problem)
    assert heard[0] > 1e-2
    assert heard.index(0) == len(heard) - 1

    late = LinearSolver().solve(replace(problem, watch=Watch(1e-9)))
    assert (late.stop, np.isfinite(late.coefficients).all()) == ("time_limit", True)
    problem.watch.cancelled = True
    with pytest.raises(InterruptedError):
        LinearSolver().solve(problem)


@every_form
@pytest.mark.parametrize("shape", [(600, 40), (150, 300)], ids=str)
def test_columns_that_are_nearly_constant_take_few_steps(loss, penalty, shape):
    X, y, weights = drawn(loss, *shape, density=0.2)
    solution = LinearSolver(max_iter=150).solve(posed(X / 20 - 1, y, weights, loss, penalty, 16))
    assert solution.stop == "converged"


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge", "epsilon_insensitive"])
def test_few_long_rows_need_no_system_in_their_columns(loss, monkeypatch):
    X, y, weights = drawn(loss, 20, 200, density=1)
    by_rows = LinearSolver(1e-8).solve(problem := posed(X + 8, y, weights, loss, "l2"))
    with monkeypatch.context() as patch:
        patch.setattr(hessian.Hessian, "_has_few_rows", lambda *_: False)
        assert LinearSolver(1e-8).solve(problem).objective == pytest.approx(by_rows.objective)
    monkeypatch.delattr(DesignMatrix, "gram")
    assert LinearSolver(1e-8).solve(problem).stop == "converged"


def test_a_time_limit_leaves_no_class_untrained():
    X, y, weights = drawn("hinge", 300, 8)
    watch = Watch(1000)
    watch.listener = lambda *_: setattr(watch, "deadline", 0)  # Time ends at the first report.
    whole = replace(posed(X, y, weights, "hinge", "l2"), watch=watch)
    solutions = LinearSolver(1e-9).solve_many([replace(whole, positive=k) for k in range(3)])
    assert [solution.stop for solution in solutions] == ["time_limit"] * 3
    assert all(solution.coefficients.any() for solution in solutions)
