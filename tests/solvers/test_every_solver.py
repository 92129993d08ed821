"""Every solver against every problem, judged by the float64 oracle."""

import warnings
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from oracle import blobs, gram, least_objective, problems_of, true_gap
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin.matrix.stored import PrecomputedMatrix
from widemargin.problems import c_svc
from widemargin.solvers import NAMED, SMO, Journal
from widemargin.watch import Watch

SLOW = ["simple-smo", "gd", "sgd"]

X, LABELS = blobs(0, [160, 140], 1.0, d=4)
CURVE = np.sin(X[:, 0]) + X[:, 1] / 2 + X[:, 2] * X[:, 3] / 4
WEIGHTS = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(X))
CASES = {  # an estimator, its settings, then X, y and the weights
    "two classes": (SVC, {}, X, LABELS, None),
    "weights": (SVC, {"class_weight": {0: 2}}, X, LABELS, WEIGHTS),
    "three classes": (SVC, {}, *blobs(1, [70, 60, 50], 1.5), None),
    "sparse": (SVC, {}, sp.csr_array(X * (abs(X) > 0.5)), LABELS, None),
    "repeated rows": (SVC, {}, X[::2, :2].round(), LABELS[::2], None),
    "nu classes": (NuSVC, {}, X, LABELS, None),
    "one class": (OneClassSVM, {"nu": 0.2}, X + 3, None, None),
    "regression": (SVR, {}, X[::3], CURVE[::3], None),
    "nu regression": (NuSVR, {}, X[::3], CURVE[::3], None),
}


def fitted(case, **settings):
    kind, own, *data = CASES[case]
    return kind(gamma=0.3, random_state=0, **own | settings).fit(*data)


@cache
def optimum(case, kernel):
    return least_objective(fitted(case, kernel=kernel, tol=1e-6), *CASES[case][2:])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("solver", NAMED)
def test_reaches_the_optimum_or_says_that_it_cannot(solver, case, kernel):
    if (solver, kernel) == ("interior-point", "rbf") or (solver == "simple-smo" and "nu" in case):
        with pytest.raises(ValueError, match=f"The {solver} solver .* Use 'smo'"):
            fitted(case, solver=solver, kernel=kernel)
        return
    model, data = fitted(case, solver=solver, kernel=kernel), CASES[case][2:]
    objective = sum(qp.objective(alpha) for qp, alpha in problems_of(model, *data))
    assert objective == pytest.approx(optimum(case, kernel), rel=1e-3)
    assert model.objective_ == pytest.approx(objective, rel=1e-5)
    assert true_gap(model, *data) <= model.tol

    reference = fitted(case, kernel=kernel, tol=1e-6)
    output = "predict" if "regression" in case else "decision_function"
    if case != "three classes":  # whose scores jump with each vote
        found, expected = (getattr(m, output)(data[0]) for m in (model, reference))
        assert found == pytest.approx(expected, abs=0.02, rel=1e-3)


@pytest.mark.parametrize("max_iter", [0, 3])
@pytest.mark.parametrize("solver", SLOW)
def test_an_early_stop_warns_and_reports_the_true_gap(solver, max_iter):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = fitted("two classes", solver=solver, max_iter=max_iter)
    assert model.n_iter_.tolist() == [max_iter]
    assert model.gap_ == pytest.approx(true_gap(model, X, LABELS))
    assert model.gap_ > model.tol


@pytest.mark.parametrize("solver", SLOW)
def test_time_limit_leaves_a_usable_model(solver):
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = fitted("two classes", solver=solver, time_limit=1e-9)
    assert model.gap_ == pytest.approx(true_gap(model, X, LABELS))
    assert model.objective_ <= 0
    assert set(model.predict(X)) <= {0, 1}


@pytest.mark.parametrize("solver", ["simple-smo", "sgd"])
def test_random_state_decides_the_run(solver):
    first, again, other = (
        SVC(solver=solver, random_state=seed).fit(X, LABELS).history_["objective"].tolist()
        for seed in (0, 0, 1)
    )
    assert first == again != other


@pytest.mark.parametrize("solver", SLOW)
def test_a_warm_start_begins_at_the_last_answer(solver):
    model = fitted("two classes", solver=solver, warm_start=True)
    answer = model.objective_
    assert model.fit(X, LABELS).history_["objective"][0] == pytest.approx(answer, rel=1e-5)


@pytest.mark.parametrize("solver", SLOW)
def test_a_hard_margin(solver):
    rows = [[0.0, 0], [-1, 1], [2, 0], [3, 3]]
    model = SVC(kernel="linear", C=np.inf, solver=solver, tol=1e-6, random_state=0)
    assert model.fit(rows, [0, 0, 1, 1]).coef_[0] == pytest.approx([1, 0], abs=1e-5)
    assert model.intercept_ == pytest.approx([-1], abs=1e-5)


@pytest.mark.parametrize("solver", SLOW)
@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (0 * X, {}),
        (X + 1e9, {"kernel": "linear"}),
        (X * [1e4, 1, 1e-4, 1], {"kernel": "linear"}),
        (X + 10, {"kernel": "poly"}),
        (X, {"kernel": "sigmoid", "gamma": 2.0}),
        (X, {"C": 1e-8}),
        (X, {"C": np.inf, "kernel": "linear"}),
    ],
    ids=["constant", "offset", "unscaled", "polynomial", "indefinite", "tiny C", "unbounded"],
)
def test_hard_problems_end_feasible_and_warn_unless_solved(solver, rows, settings):
    model = SVC(**{"gamma": 0.3} | settings, solver=solver, max_iter=200, random_state=0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(rows, LABELS)
    centred = rows - rows.mean(axis=0) * (model.kernel == "linear")
    assert model.gap_ == pytest.approx(true_gap(model, centred, LABELS), rel=1e-4, abs=1e-5)
    assert [w.category for w in caught] == [ConvergenceWarning] * (model.gap_ > model.tol)
    assert model.objective_ < 0


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_gradient_solvers_need_no_stored_kernel_values(solver):
    model = fitted("two classes", solver=solver, cache_size=0.001)
    assert model.objective_ == pytest.approx(optimum("two classes", "rbf"), rel=1e-5)


@pytest.mark.parametrize("solver", SLOW)
def test_progress_is_reported_and_a_run_can_be_cancelled(solver):
    watch, gaps = Watch(), []

    def listen(_, gap):
        gaps.append(gap)
        watch.cancelled = len(gaps) == 2

    watch.listener = listen
    matrix = PrecomputedMatrix.given(gram(X, X)).exact
    problem = c_svc(matrix, np.arange(len(X)), 2.0 * LABELS - 1, np.ones(len(X)), C=1)
    with pytest.raises(InterruptedError):
        NAMED[solver]().solve(replace(problem, watch=watch))
    assert len(gaps) == 2


def test_a_solver_object_keeps_its_own_settings():
    assert true_gap(fitted("two classes", solver=SMO(tol=1e-7)), X, LABELS) <= 1e-7


@dataclass
class Idle:
    def solve(self, problem):
        return Journal(problem, 1e-3).solution(problem.start, 0, "stalled")


def test_a_users_solver_is_called_and_held_to_account():
    with pytest.warns(ConvergenceWarning, match="gap of 2"):
        assert fitted("two classes", solver=Idle()).objective_ == 0
