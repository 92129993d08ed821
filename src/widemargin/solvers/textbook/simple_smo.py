"""The simplified SMO of the textbooks, after Platt (1998). It is here to be read.

The decision function is f(x) = Σ y_i α_i K(x_i, x) + b, and a row's error is E_i = f(x_i) − y_i.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled
from widemargin.matrix.cache import cache_bytes
from widemargin.matrix.protocol import spans
from widemargin.problems import Problem
from widemargin.solvers.journal import Journal, unsettled
from widemargin.solvers.solution import Solution, Solver
from widemargin.solvers.textbook.projection import snapped

_MOST_SWEEPS = 5000
_ROUNDING = 1e-12  # relative to the pair's α


@dataclass(frozen=True)
class SimpleSMO(Solver):
    """Sweep the rows, and pair each one that violates the KKT conditions with a random partner.

    Parameters
    ----------
    tol : float, default=1e-3
        The KKT gap at which to stop.
    max_iter : int, optional
        The most sweeps, 5,000 by default.
    cache_size : float, optional
        In MB. It stores the whole kernel matrix, which must fit.
    patience : int, default=10
        It stops after this many sweeps with no change.
    random_state : int or Generator, optional
        Decides the partners.

    Examples
    --------
    >>> from widemargin import SVC
    >>> SVC(solver=SimpleSMO(random_state=0)).fit([[0], [1], [3]], [0, 0, 1]).gap_ <= 1e-3
    True
    """

    tol: float = 1e-3
    max_iter: int | None = None
    cache_size: float | None = None
    patience: int = 10
    random_state: Any = None

    def solve(self, problem: Problem) -> Solution:
        if problem.per_sign:
            raise ValueError(
                "The simple-smo solver keeps one sum of α fixed, and NuSVC and NuSVR need two. "
                "Use 'smo', 'gd' or 'sgd'."
            )
        problem = replace(problem, matrix=problem.matrix.exact)
        journal, random = Journal(problem, self.tol), np.random.default_rng(self.random_state)
        K, y, count = self._gram(problem), problem.signs, len(problem.rows)
        alpha, b = problem.start.copy(), 0.0
        errors = y * problem.gradient(alpha)
        # Two rows that are each within half of tol leave a gap within tol.
        slack = self.tol * (problem.unit or 1.0) / 2
        limit = _MOST_SWEEPS if self.max_iter is None else self.max_iter
        sweeps = idle = 0
        while sweeps < limit and idle < self.patience and not problem.watch.expired():
            # Late in a run few rows can move, so every other sweep draws its partners from those.
            pool = unsettled(problem, alpha, y * (errors - b)) if sweeps % 2 else np.arange(count)
            partners = random.choice(pool, count)
            changes, b = sweep(K, y, problem.upper, alpha, errors, b, partners, slack)
            sweeps, idle = sweeps + 1, 0 if changes else idle + 1
            journal.record(alpha, y * (errors - b))
        return journal.solution(alpha, sweeps, "max_iter" if sweeps == limit else "stalled")

    def _gram(self, problem: Problem) -> Array:
        rows, memory = problem.rows, cache_bytes(self.cache_size) / 2**20
        if (needed := 8 * len(rows) ** 2 / 2**20) > memory:
            raise ValueError(
                f"The simple-smo solver stores the whole kernel matrix, which takes {needed:.4g} "
                f"MB here, and has {memory:.4g} MB. Use 'smo', or raise cache_size."
            )
        K = np.empty((len(rows), len(rows)))
        for part in spans(len(rows), 256):
            if not problem.watch.expired():
                problem.matrix.fill(rows[part], rows, K[part], 0)
        return K


@compiled
def sweep(
    K: Array, y: Array, C: Array, alpha: Array, E: Array, b: float, partners: Array, slack: float
) -> tuple[int, float]:
    """Visit each row once, updating `alpha` and the errors `E`. Give the changes made, and b."""
    changes = 0
    for i, j in enumerate(partners):
        inside, outside = y[i] * E[i] < -slack, y[i] * E[i] > slack  # of the margin
        if i == j or not ((inside and alpha[i] < C[i]) or (outside and alpha[i] > 0)):
            continue

        # Keeping y'α, the pair moves along a line, which meets the box at `low` and `high`.
        if y[i] == y[j]:
            low, high = max(0.0, alpha[j] + alpha[i] - C[i]), min(C[j], alpha[j] + alpha[i])
        else:
            low, high = max(0.0, alpha[j] - alpha[i]), min(C[j], alpha[j] - alpha[i] + C[i])
        curvature = max(K[i, i] + K[j, j] - 2 * K[i, j], 1e-12)  # Equal rows have none.
        new_j = min(max(alpha[j] + y[j] * (E[i] - E[j]) / curvature, low), high)
        noise = _ROUNDING * (alpha[i] + alpha[j] + new_j)
        if abs(new_j - alpha[j]) <= noise:
            continue
        new_i = snapped(alpha[i] + y[i] * y[j] * (alpha[j] - new_j), C[i], noise)
        new_j = snapped(new_j, C[j], noise)
        move_i, move_j = y[i] * (new_i - alpha[i]), y[j] * (new_j - alpha[j])
        alpha[i], alpha[j] = new_i, new_j

        # A row whose α is strictly inside the box lies on the margin, so its error must be 0.
        b_i = b - E[i] - move_i * K[i, i] - move_j * K[i, j]
        b_j = b - E[j] - move_i * K[i, j] - move_j * K[j, j]
        new_b = b_i if 0 < new_i < C[i] else b_j if 0 < new_j < C[j] else (b_i + b_j) / 2
        for k in range(len(E)):
            E[k] += move_i * K[i, k] + move_j * K[j, k] + (new_b - b)
        changes, b = changes + 1, new_b
    return changes, b
