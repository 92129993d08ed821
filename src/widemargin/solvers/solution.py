"""What every solver returns."""

from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from widemargin.arrays import Array
from widemargin.problems import Problem

Stop = Literal["converged", "max_iter", "time_limit", "stalled", "rounding"]


@dataclass(frozen=True)
class Solution:
    """The decision value is Σ signs_i alpha_i K(rows_i, x) + intercept."""

    alpha: Array
    intercept: float
    margin: float
    """The multiplier of the second constraint in the ν forms, and otherwise 0."""
    gap: float
    """The largest violation of the KKT conditions, in the problem's unit."""
    objective: float
    n_iter: int
    history: list[tuple[float, float, float]]
    """The objective, the gap and the seconds gone, after each iteration."""
    stop: Stop
    error: float = 0.0
    """The most by which rounding can have made `gap` too small."""


@runtime_checkable
class Solver(Protocol):
    """Settings only: the state of a run lives inside `solve`."""

    def solve(self, problem: Problem) -> Solution: ...
