"""Optimisers for any function. They know nothing about support vector machines."""

from widemargin.optimize.descent import GradientDescent, StochasticGradientDescent
from widemargin.optimize.search import Compass, Genetic, Grid, ParticleSwarm

__all__ = [
    "Compass",
    "Genetic",
    "GradientDescent",
    "Grid",
    "ParticleSwarm",
    "StochasticGradientDescent",
]
