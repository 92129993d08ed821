import numpy as np
import pytest
from oracle import QP

from widemargin.problems import Problem
from widemargin.solvers.textbook.projection import projected


def problem_of(seed, per_sign, upper=None):
    random = np.random.default_rng(seed)
    bounds = random.uniform(0.1, 2, 30)
    signs, start = random.choice([-1.0, 1.0], 30), bounds * random.uniform(size=30)
    upper = bounds if upper is None else np.full(30, upper)
    problem = Problem(None, np.arange(30), signs, np.zeros(30), upper, start, per_sign)
    return problem, random.normal(size=30) * 10.0 ** random.integers(-1, 3)


@pytest.mark.parametrize("per_sign", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_it_finds_the_nearest_feasible_point(seed, per_sign):
    problem, point = problem_of(seed, per_sign)
    nearest = QP(np.eye(30), problem.signs, -point, problem.upper, per_sign).minimiser(
        problem.start
    )
    alpha = projected(problem, point, problem.start, problem.rows)
    assert alpha == pytest.approx(nearest, abs=1e-8)
    assert problem.signs @ (alpha - problem.start) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("upper", [None, np.inf])
@pytest.mark.parametrize("size", [1, 2, 9])
def test_only_the_batch_moves_and_it_keeps_its_share(size, upper):
    problem, point = problem_of(0, False, upper)
    moves = projected(problem, point, problem.start, np.arange(size)) - problem.start
    assert not moves[size:].any()
    assert (abs(moves).max() > 1e-3) == (size > 1)
    assert problem.signs @ moves == pytest.approx(0, abs=1e-12)
