"""An interior-point method for the linear kernel on narrow data.

With Q = VV' for an n x d matrix V, each Newton step is a d x d system (Ferris and Munson, 2002).
Mehrotra's predictor and corrector take a few dozen of them, whatever the C or the scaling.
"""

from dataclasses import dataclass, replace

import numpy as np

from widemargin.arrays import Array, densified
from widemargin.jit.threads import single_threaded_blas
from widemargin.matrix.linear import LinearMatrix
from widemargin.problems import Problem
from widemargin.solvers.journal import conclude
from widemargin.solvers.smo.solver import SMO
from widemargin.solvers.solution import Solution, Solver

_MOST_STEPS = 200
_MOST_FREE = 1500  # variables in the last linear system


@dataclass(frozen=True)
class InteriorPoint(Solver):
    """Newton's method for the linear kernel. SMO confirms the result, and closes any gap left.

    Parameters
    ----------
    tol : float, default=1e-3
        The KKT gap at which to stop.
    max_iter : int, optional
        The most Newton steps.

    Examples
    --------
    >>> from widemargin import SVC
    >>> SVC(kernel="linear", solver=InteriorPoint()).fit([[-1], [1]], [0, 1]).coef_.round(3)
    array([[1.]])
    """

    tol: float = 1e-3
    max_iter: int | None = None

    def solve(self, problem: Problem) -> Solution:
        if not isinstance(problem.matrix, LinearMatrix):
            raise ValueError("The interior-point solver needs kernel='linear'. Use 'smo'.")
        if not np.isfinite(problem.upper).all():
            raise ValueError("The interior-point solver needs a finite C. Use 'smo'.")
        with single_threaded_blas(), np.errstate(all="ignore"):
            path, history = _Path(problem, problem.matrix), []
            for steps in range(1, (self.max_iter or _MOST_STEPS) + 1):  # noqa: B007
                moved = path.step()
                history.append((path.objective, path.gap, problem.watch.elapsed()))
                problem.watch.report(problem, path.gap)
                if not moved or path.gap < self.tol / 30 or problem.watch.expired():
                    break
            near = problem.feasible_near(path.vertex())
        if steps == self.max_iter:
            return conclude(problem, near, self.tol, steps, history, "max_iter")
        solution = SMO(self.tol).solve(replace(problem, start=near, matrix=problem.matrix.exact))
        return replace(solution, n_iter=steps, history=np.vstack([history, solution.history]))


class _Path:
    """Strictly interior α, with `room` below its bound and the multipliers `low` and `high`."""

    def __init__(self, problem: Problem, matrix: LinearMatrix) -> None:
        self.problem, signs = problem, problem.signs
        data = densified(matrix.down[problem.rows])
        self.width = data.shape[1]
        # The lines of `basis` are the columns of V, then the equality constraints.
        constraints = [signs > 0, signs < 0] if problem.per_sign else [signs]
        self.basis = np.vstack([np.multiply(data.T, signs, order="C", dtype=float), *constraints])
        self.sums = self.basis[self.width :] @ problem.start
        self.alpha, self.room = problem.upper / 2, problem.upper / 2
        self.low, self.high = np.full((2, len(signs)), abs(problem.linear).max(initial=1e-3))
        self.dual = np.zeros(
            len(self.basis)
        )  # the weight vector, then the constraints' multipliers
        self.objective = self.gap = np.inf
        self._scaled = np.empty_like(self.basis)

    def step(self) -> bool:
        """Take one Newton step, and tell whether it was possible."""
        alpha, room, low, high, basis = self.alpha, self.room, self.low, self.high, self.basis
        ridge = np.arange(len(basis)) < self.width
        gradient = self.problem.linear + self.dual @ basis
        mismatch = basis @ alpha - np.concatenate([self.dual[: self.width], self.sums])
        low_rate, high_rate = low / alpha, high / room
        inverse = 1 / (low_rate + high_rate)
        scaled = np.multiply(basis, np.sqrt(inverse), out=self._scaled)
        system = scaled @ scaled.T + np.diag(ridge)
        scale = 1 / np.sqrt(system.diagonal())
        try:
            solver = scale[:, None] * np.linalg.inv(scale[:, None] * system * scale) * scale
        except np.linalg.LinAlgError:
            return False

        def direction(low_aim: Array | float, high_aim: Array | float) -> tuple[Array, ...]:
            push = inverse * (low_aim - high_aim - gradient)
            d_dual = solver @ (basis @ push + mismatch)
            d_alpha = push - inverse * (d_dual @ basis)
            d_low = low_aim - low - low_rate * d_alpha
            d_high = high_aim - high + high_rate * d_alpha
            shrink = -min(
                (d_alpha / alpha).min(),
                -(d_alpha / room).max(),
                (d_low / low).min(),
                (d_high / high).min(),
            )
            return d_dual, d_alpha, d_low, d_high, 1 / np.maximum(shrink, 0.99)

        slack = alpha @ low + room @ high
        _, d_alpha, d_low, d_high, reach = direction(0.0, 0.0)
        left = (alpha + reach * d_alpha) @ (low + reach * d_low)
        left += (room - reach * d_alpha) @ (high + reach * d_high)
        aim = (left / slack) ** 2 * slack / (2 * len(alpha))
        # Second-order terms mislead when the predictor could go only a little way.
        bend = d_alpha * reach
        d_dual, d_alpha, d_low, d_high, reach = direction(
            (aim - bend * d_low) / alpha, (aim + bend * d_high) / room
        )
        if not np.isfinite(d_dual).all() or not reach > 1e-9:
            return False
        length = 0.99 * reach
        self.alpha, self.room = alpha + length * d_alpha, room - length * d_alpha
        self.low, self.high = low + length * d_low, high + length * d_high
        self.dual += length * d_dual
        normal = self.dual[: self.width]
        self.objective = float(normal @ normal / 2 + self.problem.linear @ self.alpha)
        # Each variable must be near a bound, or else its multiplier near zero.
        share = self.alpha / self.alpha.max()
        undecided = max(
            np.minimum(share, self.low).max(),
            np.minimum(self.room / self.problem.upper, self.high).max(),
        )
        self.gap = float(max(undecided, (1 - length) * abs(gradient - low + high).max()))
        return True

    def vertex(self) -> Array:
        """Put α exactly on the bounds that it approaches, and solve for the free variables."""
        problem, basis, width = self.problem, self.basis, self.width
        alpha = np.where(self.alpha / self.alpha.max() < self.low, 0, self.alpha)
        alpha = np.where(self.room / problem.upper < self.high, problem.upper, alpha)
        free = np.flatnonzero((alpha > 0) & (alpha < problem.upper))
        if 0 < len(free) <= _MOST_FREE:
            lines, border = basis[:width, free], basis[width:, free]
            system = np.block([[lines.T @ lines, border.T], [border, np.zeros((len(border),) * 2)]])
            gradient = (
                (basis[:width] @ alpha) @ lines + problem.linear[free] + self.dual[width:] @ border
            )
            wanted = np.concatenate([-gradient, self.sums - basis[width:] @ alpha])
            if np.isfinite(system).all() and np.isfinite(wanted).all():
                scale = np.ones(len(system))
                scale[len(free) :] = max(system.diagonal().max(), 1e-300)
                alpha[free] += np.linalg.lstsq(scale[:, None] * system * scale, scale * wanted)[0][
                    : len(free)
                ]
        return alpha
