"""The settings of one fit, checked once for every interface."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from widemargin import problems
from widemargin.arrays import Array
from widemargin.matrix.protocol import KernelMatrix
from widemargin.model import Formulation
from widemargin.problems import Problem
from widemargin.solvers import NAMED, Solver
from widemargin.solvers.smo.workspace import default_cache_size


@dataclass(frozen=True)
class Settings:
    formulation: Formulation
    kernel: Any
    """A kernel object, a callable or `Precomputed()`: see `choice.chosen_kernel`."""
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1
    solver: str | Solver = "auto"
    tol: float = 1e-3
    max_iter: int = -1
    cache_size: float | None = None
    probability: bool = False
    break_ties: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        require_number("C", self.C, "above 0", lambda C: C > 0)
        require_number("nu", self.nu, "above 0 and at most 1", lambda nu: 0 < nu <= 1)
        require_number("epsilon", self.epsilon, "of 0 or more", lambda e: 0 <= e < math.inf)
        require_number("tol", self.tol, "above 0", lambda tol: 0 < tol < math.inf)
        if self.cache_size is not None:
            require_number("cache_size", self.cache_size, "of MB above 0", lambda size: size > 0)
        if not isinstance(self.max_iter, Integral) or int(self.max_iter) < -1:
            raise ValueError(f"max_iter must be a whole number, or -1, not {self.max_iter!r}.")
        for name in ("probability", "break_ties"):
            if getattr(self, name) not in (True, False):
                raise ValueError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        known = (
            self.solver in NAMED if isinstance(self.solver, str) else hasattr(self.solver, "solve")
        )
        if not known:
            raise ValueError(
                f"Unknown solver {self.solver!r}. Use one of {', '.join(NAMED)}, "
                "or an object with a solve(problem) method."
            )

    @property
    def memory(self) -> float:
        """The bound on stored kernel values, in MB."""
        return min(self.cache_size or default_cache_size(), 2**30)

    def solver_among(self, sharers: int) -> Solver:
        """Give the solver, with its share of the memory when several run side by side."""
        if not isinstance(self.solver, str):
            return self.solver
        settings = {
            "tol": self.tol,
            "max_iter": None if self.max_iter < 0 else int(self.max_iter),
            "cache_size": self.memory / sharers,
            "random_state": self.seed,
        }
        kind = NAMED[self.solver]
        return kind(**{f.name: settings[f.name] for f in fields(kind) if f.name in settings})

    def problem(self, matrix: KernelMatrix, rows: Array, targets: Array, weights: Array) -> Problem:
        """Pose the problem on some rows. A classifier's targets are signs."""
        match self.formulation:
            case "c_svc":
                return problems.c_svc(matrix, rows, targets, self.C * weights)
            case "nu_svc":
                return problems.nu_svc(matrix, rows, targets, weights, self.nu)
            case "one_class":
                return problems.one_class(matrix, rows, weights, self.nu)
            case "epsilon_svr":
                return problems.epsilon_svr(matrix, rows, targets, self.C * weights, self.epsilon)
            case "nu_svr":
                return problems.nu_svr(matrix, rows, targets, self.C * weights, self.nu)


def require_number(name: str, value: Any, described: str, accept: Any) -> None:
    if not (type(value) is float or isinstance(value, Real)) or not accept(value):
        raise ValueError(f"{name} must be a number {described}, not {value!r}.")
