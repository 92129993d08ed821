"""The figures that LIBSVM's programs print or store beside a prediction."""

import math

import numpy as np

from widemargin.arrays import Array

LAPLACE_NOTICE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)

_BANDS = 5  # of decision values on each side of a one-class boundary


def regression_scores(predictions: Array, targets: Array) -> tuple[str, str]:
    """Give the mean squared error and Pearson's r squared, as LIBSVM prints them."""
    error = f"{np.square(predictions - targets).mean():g}"
    if not (np.ptp(predictions) and np.ptp(targets)):
        return error, "-nan"
    return error, f"{np.corrcoef(predictions, targets)[0, 1] ** 2:g}"


def laplace_scale(residuals: Array) -> float:
    """Give the mean size of the residuals that are within five standard deviations."""
    sizes = abs(residuals)
    return float(sizes[sizes <= 5 * math.sqrt(2) * sizes.mean()].mean())


def density_marks(values: Array) -> Array | None:
    """Give the middles of ten bands of a one-class model's values, or None if there are too few."""
    values, steps = np.sort(values), np.arange(_BANDS)
    outside = int(values.searchsorted(0))
    inside = len(values) - outside
    if min(outside, inside) < _BANDS:
        return None
    below, above = steps * outside // _BANDS, outside - 1 + (steps + 1) * inside // _BANDS
    edges = np.concatenate([values[below], [0], values[above]])
    return (edges[:-1] + edges[1:]) / 2


def normal_probabilities(values: Array, marks: Array) -> Array:
    """Give the probability that each row is not an outlier."""
    return np.clip(marks.searchsorted(values, "right") / len(marks), 0.001, 0.999)
