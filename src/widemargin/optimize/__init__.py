"""Optimisers for any function. They know nothing about support vector machines."""

from widemargin.optimize.descent import GradientDescent, StochasticGradientDescent

__all__ = ["GradientDescent", "StochasticGradientDescent"]
