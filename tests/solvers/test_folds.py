"""Folds that reuse a solution, against folds that are posed and solved on their own."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import blobs

from widemargin import SVC, NuSVC
from widemargin.solvers import SMO

TOL = 1e-7


@dataclass
class Apart:
    def solve(self, problem):
        return SMO(TOL).solve(problem)


def assert_same_sigmoids(kind, X, y, weights=None, **settings):
    settings |= {"probability": True, "random_state": 0, "tol": TOL, "gamma": 1.5 / X.shape[1]}
    ours, apart = (kind(solver=s, **settings).fit(X, y, weights) for s in ("smo", Apart()))
    assert_allclose([ours.probA_, ours.probB_], [apart.probA_, apart.probB_], atol=1e-4)


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize("cache_size", [None, 0.3])
@pytest.mark.parametrize(("sizes", "width"), [([300, 200, 250], 3), ([400, 300], 120)])
def test_small_pairs(kind, cache_size, sizes, width):
    X, y = blobs(0, sizes, 1, d=width)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    assert_same_sigmoids(kind, X, y, weights, cache_size=cache_size)


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize("repeats", [1, 2])
def test_a_large_problem_whose_duplicates_fall_in_different_folds(kind, repeats):
    X, y = blobs(1, [4400 // repeats, 400 // repeats], 2, d=4)
    settings = {"nu": 0.1} if kind is NuSVC else {}
    assert_same_sigmoids(kind, X.repeat(repeats, axis=0), y.repeat(repeats), **settings)


def test_a_class_too_small_to_fold_and_a_nu_that_folds_cannot_afford():
    X, y = blobs(2, [40, 2, 7], 2)
    assert_same_sigmoids(SVC, X, y)
    assert_same_sigmoids(NuSVC, X[y != 1], y[y != 1], nu=0.29)


def test_a_hard_margin():
    assert_same_sigmoids(SVC, *blobs(3, [60, 60], 0.5, d=12), C=np.inf)
