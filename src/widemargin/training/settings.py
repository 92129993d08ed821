"""The settings of one fit, checked once for every interface."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

from widemargin.kernels import is_built_in, leaves
from widemargin.linear_problems import Loss, Penalty
from widemargin.matrix.cache import cache_bytes
from widemargin.problems import FORMULATIONS
from widemargin.solvers import NAMED, Solver
from widemargin.solvers.linear.solver import LinearSolver
from widemargin.training.targets import Targets

_LOOSEST_TOL = 0.01  # relative to the targets: up to this, a start leaves no mark on the end
_FEW_ROWS = 200  # up to which a linear fit is polished, so that a textbook example is exact
_RANGES = {
    "C": ("above 0", lambda C: C > 0),
    "nu": ("above 0 and at most 1", lambda nu: 0 < nu <= 1),
    "epsilon": ("of 0 or more", lambda epsilon: 0 <= epsilon < math.inf),
}


@dataclass(frozen=True)
class Settings:
    formulation: str
    """A name in `problems.FORMULATIONS`."""
    kernel: Any
    """A kernel object, a callable or `Precomputed()`: see `choice.chosen_kernel`."""
    parameters: dict[str, Any]
    """The formulation's own, such as C."""
    solver: str | Solver = "auto"
    tol: float = 1e-3
    max_iter: int = -1
    cache_size: float | None = None
    probability: bool = False
    break_ties: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        _check_shared(self)
        require_choice("break_ties", self.break_ties, (True, False))
        if self.cache_size is not None:
            require_number("cache_size", self.cache_size, "of MB above 0", lambda size: size > 0)
        known = (
            self.solver in NAMED if isinstance(self.solver, str) else hasattr(self.solver, "solve")
        )
        if not known:
            raise ValueError(
                f"Unknown solver {self.solver!r}. Use one of {', '.join(NAMED)}, "
                "or an object with a solve(problem) method."
            )

    @property
    def C(self) -> float:
        """The factor on the bounds, by which a warm start grows."""
        return self.parameters.get("C", 1.0)

    def on_path(self, cache_size: float) -> Self:
        """Give the settings for one fit of many, which has that many MB and may start the next."""
        return replace(self, cache_size=cache_size)

    def has_one_end(self, targets: Targets) -> bool:
        """Tell whether a fit ends in the same place from any start."""
        regression = FORMULATIONS[self.formulation].purpose == "regression"
        spread = targets.targets.std() if regression else 1.0
        return bool(
            self.solver in ("auto", "smo")
            and self.max_iter < 0
            and self.tol <= _LOOSEST_TOL * spread
            and is_built_in(self.kernel)
            and all(leaf.is_convex for leaf in leaves(self.kernel))
        )

    def solver_for(self, sharers: int) -> Solver:
        """Give the solver, with its share of the memory when several run side by side."""
        if not isinstance(self.solver, str):
            return self.solver
        settings = {
            "tol": self.tol,
            "cache_size": cache_bytes(self.cache_size) / 2**20 / sharers,
            "random_state": self.seed,
        }
        if self.max_iter >= 0:
            settings["max_iter"] = int(self.max_iter)
        kind = NAMED[self.solver]
        return kind(**{f.name: settings[f.name] for f in fields(kind) if f.name in settings})


@dataclass(frozen=True)
class LinearSettings:
    cache_size: ClassVar = None

    loss: Loss
    penalty: Penalty
    parameters: dict[str, Any]
    """C, and for a regression epsilon."""
    constant: float = 1.0
    """The value of the column whose weight makes the intercept, or 0 for none."""
    tol: float = 1e-4
    max_iter: int = -1
    probability: bool = False
    seed: int = 0
    keep_multipliers: bool = False

    def __post_init__(self) -> None:
        _check_shared(self)
        require_number("C", self.parameters["C"], "that is finite", math.isfinite)

    def on_path(self, cache_size: float) -> Self:
        return replace(self, keep_multipliers=True)

    def has_one_end(self, targets: Targets) -> bool:
        return self.max_iter < 0 and self.tol <= _LOOSEST_TOL**2

    def solver_for(self, rows: int) -> LinearSolver:
        most = None if self.max_iter < 0 else int(self.max_iter)
        keep = self.keep_multipliers or bool(self.probability)
        return LinearSolver(float(self.tol), most, rows <= _FEW_ROWS, keep)


def _check_shared(settings: Settings | LinearSettings) -> None:
    for name, value in settings.parameters.items():
        if name in _RANGES:
            require_number(name, value, *_RANGES[name])
    require_number("tol", settings.tol, "above 0", lambda tol: 0 < tol < math.inf)
    if not isinstance(settings.max_iter, Integral) or int(settings.max_iter) < -1:
        raise ValueError(f"max_iter must be a whole number, or -1, not {settings.max_iter!r}.")
    require_choice("probability", settings.probability, (True, False))


def require_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if not isinstance(value, Hashable) or value not in choices:
        *others, last = map(repr, choices)
        raise ValueError(f"{name} must be {', '.join(others)} or {last}, not {value!r}.")


def require_number(name: str, value: Any, described: str, accept: Any) -> None:
    if not (type(value) is float or isinstance(value, Real)) or not accept(value):
        raise ValueError(f"{name} must be a number {described}, not {value!r}.")
