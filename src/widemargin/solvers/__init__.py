"""Solvers. Each holds only settings, and its `solve(problem)` returns a `Solution`."""

from widemargin.solvers.automatic import Automatic
from widemargin.solvers.interior_point import InteriorPoint
from widemargin.solvers.smo import SMO
from widemargin.solvers.solution import Solution, Solver

__all__ = ["NAMED", "SMO", "Automatic", "InteriorPoint", "Solution", "Solver"]

NAMED: dict[str, type] = {"auto": Automatic, "smo": SMO, "interior-point": InteriorPoint}
