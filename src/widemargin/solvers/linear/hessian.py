"""The curvature of a smoothed loss in the weights, and Newton's step for the L2 penalty.

Only free dual variables bend the loss. With one output, the Hessian is Σ cost · x x' over their
rows, times `give`. With several, a row's free classes move against their mean.
"""

from collections.abc import Callable
from contextlib import suppress
from itertools import combinations

import numpy as np
from scipy.linalg import lapack

from widemargin.arrays import Array
from widemargin.matrix.design import LARGEST_SYSTEM
from widemargin.solvers.linear.iterate import Iterate
from widemargin.watch import Watch

_DIAGONAL_SHARE = 0.01  # in their preconditioner
_MOST_ITERATIONS, _ACCURACY = 1000, 0.1  # of conjugate gradients, for one step


class Hessian:
    def __init__(self, state: Iterate) -> None:
        self._state, self._matrix, self._costs = state, state.matrix, state.loss.costs
        self._gram: Array | None = None
        self._counted = np.zeros(len(self._costs), np.float32)  # each row's share in `_gram`
        self._updates = 0

    def step(self, free: Array, give: float) -> Array:
        """Solve (I + Hessian) step = −gradient, exactly if the system is small."""
        wanted = self._state.sums - self._state.weights
        if len(free) == 1 and self._has_few_rows(rows := np.flatnonzero(free[0] * self._costs)):
            return self._step_by_rows(rows, give * self._costs[rows] * free[0, rows], wanted)
        if wanted.size > LARGEST_SYSTEM:
            return self._iterative_step(free, give, wanted)
        system = give * self.gram(free)
        system.reshape(-1)[:: len(system) + 1] += 1
        return solve_factored(cholesky(system), wanted.ravel()).reshape(wanted.shape)

    def gram(self, free: Array) -> Array:
        """Give the Hessian for a `give` of 1."""
        if len(free) > 1:
            return self._coupled_gram(free)
        watch, changes = self._state.problem.watch, int(np.count_nonzero(free[0] != self._counted))
        self._updates += changes
        # Taking rows out leaves their rounding errors behind, so it must not go on for long.
        if self._gram is None or max(changes, self._updates / 4) >= np.count_nonzero(free > 0):
            self._gram, self._updates = self._matrix.gram(self._costs * free[0], watch), 0
        elif changes:
            shares = np.subtract(free[0], self._counted, dtype=float)
            self._gram += self._matrix.gram(np.multiply(shares, self._costs, out=shares), watch)
        self._counted[:] = free[0]
        return self._gram

    def _has_few_rows(self, rows: Array) -> bool:
        """Tell whether a system in these rows is by far the smaller, and their copy small too."""
        matrix = self._matrix
        return 4 * matrix.count < matrix.width and 0 < len(rows) * matrix.width <= matrix.stored

    def _step_by_rows(self, rows: Array, bends: Array, wanted: Array) -> Array:
        """Use (I + AᵀA)⁻¹ = I − Aᵀ(I + AAᵀ)⁻¹A, where A holds the free rows, scaled."""
        matrix = self._matrix
        taken = matrix.take(rows) + (0 if matrix.origin is None else matrix.origin)
        lines = np.column_stack([taken, np.full(len(rows), matrix.constant)])
        lines *= np.sqrt(bends)[:, None]
        system = lines @ lines.T + np.eye(len(rows))
        return wanted - solve_factored(cholesky(system), lines @ wanted[0]) @ lines

    def _coupled_gram(self, free: Array) -> Array:
        (classes, width), watch = self._state.weights.shape, self._state.problem.watch
        shares = self._costs / np.maximum(free.sum(axis=0, dtype=float), 1)
        blocks = np.zeros((classes, width, classes, width))
        for j, k in combinations(range(classes), 2):
            if (both := free[j].astype(float) * free[k]).any():
                gram = self._matrix.gram(shares * both, watch)
                blocks[j, :, k] = blocks[k, :, j] = -gram
                blocks[j, :, j] += gram
                blocks[k, :, k] += gram
        return blocks.reshape(classes * width, -1)

    def _iterative_step(self, free: Array, give: float, wanted: Array) -> Array:
        matrix, bends = self._matrix, give * self._costs * free
        counts = np.maximum(free.sum(axis=0, dtype=float), 1)

        def multiply(vector: Array) -> Array:
            moves = np.empty(free.shape)
            for k in range(len(free)):
                matrix.products(vector[k : k + 1], bends[k], moves[k : k + 1])
            if len(free) > 1:
                moves -= (moves * free).sum(axis=0) / counts
            moves *= bends
            product = matrix.sums(moves)
            product += vector
            return product

        # The whole diagonal would scatter the many eigenvalues that are 1.
        # Coupled classes share theirs, so that their weights still add up to 0.
        diagonal = 1 + _DIAGONAL_SHARE * matrix.squares(bends.mean(axis=0))
        return conjugate_gradients(
            multiply, diagonal, wanted, _ACCURACY, _MOST_ITERATIONS, self._state.problem.watch
        )


def cholesky(system: Array, damping: float = 1e-14, least_pivot: float = 0.0) -> Array:
    """Give a lower triangular factor.

    While a pivot is under that share of its diagonal entry, enlarge the diagonal by `damping`.
    """
    diagonal = system.reshape(-1)[:: len(system) + 1]
    while True:
        with suppress(np.linalg.LinAlgError):
            factor = np.linalg.cholesky(system)
            if not (factor.diagonal() ** 2 < least_pivot * diagonal).any():
                return factor
        if not np.isfinite(system).all():
            raise ValueError("The Hessian overflows. Lower C, or scale the data.")
        diagonal += damping * np.where(diagonal > 0, diagonal, abs(diagonal).max() or 1.0)
        damping *= 30


def solve_factored(factor: Array, wanted: Array) -> Array:
    return lapack.dpotrs(factor.T, wanted)[0]


def conjugate_gradients(
    multiply: Callable[[Array], Array],
    diagonal: Array,
    wanted: Array,
    accuracy: float,
    most: int,
    watch: Watch,
) -> Array:
    """Solve a positive definite system roughly, with a diagonal preconditioner."""
    solution, residual = np.zeros(wanted.shape), wanted.copy()
    direction = residual / diagonal
    first = size = float(np.vdot(residual, direction))
    gain = last = 0.0
    for count in range(most):
        # A small residual can hide much that is still to gain.
        done = size <= accuracy**2 * first and count * last <= accuracy * gain
        if done or not size or watch.expired():
            break
        product = multiply(direction)
        if not (bend := float(np.vdot(direction, product))) > 0:
            break
        last = size * size / bend
        gain += last
        solution += size / bend * direction
        residual -= size / bend * product
        scaled = np.divide(residual, diagonal, out=product)
        size, before = float(np.vdot(residual, scaled)), size
        direction *= size / before
        direction += scaled
    return solution
