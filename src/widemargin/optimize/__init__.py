"""Optimisers for any function. They know nothing about support vector machines."""

from widemargin.optimize.compass import Compass
from widemargin.optimize.descent import GradientDescent, StochasticGradientDescent
from widemargin.optimize.genetic import Genetic
from widemargin.optimize.grid import Grid
from widemargin.optimize.swarm import ParticleSwarm

__all__ = [
    "Compass",
    "Genetic",
    "GradientDescent",
    "Grid",
    "ParticleSwarm",
    "StochasticGradientDescent",
]
