"""The settings of one fit, checked once for every interface."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from widemargin.matrix.cache import cache_bytes
from widemargin.solvers import NAMED, Solver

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
        for name, value in self.parameters.items():
            if name in _RANGES:
                require_number(name, value, *_RANGES[name])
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
    def C(self) -> float:
        """The factor on the bounds, by which a warm start grows."""
        return self.parameters.get("C", 1.0)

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


def require_number(name: str, value: Any, described: str, accept: Any) -> None:
    if not (type(value) is float or isinstance(value, Real)) or not accept(value):
        raise ValueError(f"{name} must be a number {described}, not {value!r}.")
