"""The audit alone stands between a coarse matrix and a false claim of convergence."""

import numpy as np
import pytest
from oracle import blobs, gram

from widemargin.matrix.protocol import KernelMatrix
from widemargin.problems import c_svc
from widemargin.solvers import SMO

X, LABELS = blobs(0, [200, 200], 1, d=3)
K, SIGNS, TOL = gram(X, X, gamma=0.5), 2.0 * LABELS - 1, 1e-3


class Table(KernelMatrix):
    """Stored values, which count the rows that are recomputed from them."""

    def __init__(self, values, error=0.0, exact=None):
        self.values, self.error, self._exact = values, error, exact
        self.dtype, self.recomputed = values.dtype.type, 0

    @property
    def exact(self):
        return self._exact or self

    def fill(self, rows, cols, out, corner):
        out[:, corner : corner + len(cols)] = self.values[np.ix_(rows, cols)]

    def apply_with_errors(self, rows, cols, weights):
        self.recomputed += len(rows)
        return super().apply_with_errors(rows, cols, weights)

    def against(self, data):
        raise NotImplementedError


def solved(error, admitted, C=10):
    """Solve on entries that are all off in the way that adds up. Give the true gap too."""
    pattern = SIGNS * np.where(np.arange(len(X)) % 2, 1.0, 0.0)
    coarse = (K + error * np.outer(pattern, pattern)).astype(np.float32)
    matrix = Table(coarse, admitted, Table(K))
    problem = c_svc(matrix, np.arange(len(X)), SIGNS, np.ones(len(X)), C=C)
    solution = SMO(TOL).solve(problem)
    residuals, alpha = SIGNS - K @ (SIGNS * solution.alpha), solution.alpha
    rises = np.where(SIGNS > 0, alpha < C, alpha > 0)
    falls = np.where(SIGNS > 0, alpha > 0, alpha < C)
    return solution, residuals[rises].max() - residuals[falls].min(), matrix.exact.recomputed


@pytest.mark.parametrize("error", [1e-6, 1e-5, 1e-4, 1e-3])
def test_errors_within_their_bound_hide_no_gap(error):
    solution, gap, recomputed = solved(error, admitted=error + 1e-7)
    assert solution.stop == "converged"
    assert gap <= solution.gap + solution.error <= TOL
    assert recomputed > 0


def test_the_same_errors_would_hide_a_gap_if_they_were_not_admitted():
    solution, gap, _ = solved(1e-3, admitted=0.0, C=0.1)
    assert solution.stop == "converged"
    assert gap > 5 * TOL


def test_only_the_rows_in_doubt_are_recomputed():
    assert solved(0.0, admitted=1e-7, C=0.1)[2] == 0
    assert 0 < solved(1e-6, admitted=2e-6)[2] < len(X) / 2
