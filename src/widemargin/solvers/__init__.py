"""Solvers. Each holds only settings, and its `solve(problem)` returns a `Solution`."""

from widemargin.problems import Problem
from widemargin.solvers.automatic import Automatic
from widemargin.solvers.interior_point import InteriorPoint
from widemargin.solvers.journal import Journal
from widemargin.solvers.smo.solver import SMO
from widemargin.solvers.solution import Solution, Solver
from widemargin.solvers.textbook.gradient import ProjectedGradient, StochasticGradient
from widemargin.solvers.textbook.simple_smo import SimpleSMO

__all__ = [
    "NAMED",
    "SMO",
    "Automatic",
    "InteriorPoint",
    "Journal",
    "Problem",
    "ProjectedGradient",
    "SimpleSMO",
    "Solution",
    "Solver",
    "StochasticGradient",
]

NAMED: dict[str, type] = {
    "auto": Automatic,
    "smo": SMO,
    "interior-point": InteriorPoint,
    "simple-smo": SimpleSMO,
    "gd": ProjectedGradient,
    "sgd": StochasticGradient,
}
