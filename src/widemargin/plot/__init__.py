"""Draw data, models and their training. Each function takes `ax=` and returns it."""

from widemargin.plot.points import data
from widemargin.plot.regions import boundary
from widemargin.plot.training import convergence, search

__all__ = ["boundary", "convergence", "data", "search"]
