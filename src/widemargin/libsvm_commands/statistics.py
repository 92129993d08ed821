"""The figures that LIBSVM's programs print or store beside a prediction."""

import math

import numpy as np

from widemargin.arrays import Array
from widemargin.matrix.protocol import spans
from widemargin.multiclass import couple

_SYSTEM_ENTRIES = 2**22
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


def coupled(first: Array, classes: int) -> Array:
    """Approach `multiclass.couple` by LIBSVM's iteration.

    It stops up to 0.005 short of the exact answer, so nothing else gives svm-predict's digits.
    """
    if classes < 3:
        return couple(first, classes)
    first = np.clip(first, 1e-7, 1 - 1e-7)
    parts = spans(first.shape[1], _SYSTEM_ENTRIES / classes**2)
    return np.concatenate([_iterate(first[:, part], classes).T for part in parts])


def _iterate(first: Array, classes: int) -> Array:
    """Minimise p'Mp over Σp = 1, one class at a time. The last axis runs over the rows."""
    (i, j), diagonal = np.triu_indices(classes, 1), np.arange(classes)
    r = np.zeros((classes, classes, first.shape[1]))
    r[i, j], r[j, i] = first, 1 - first
    system = -r * r.swapaxes(0, 1)
    system[diagonal, diagonal] = np.square(r).sum(axis=0)
    p = np.full(system.shape[1:], 1 / classes)
    for _ in range(max(100, classes)):
        slopes = np.einsum("tjn,jn->tn", system, p)
        moving = abs(slopes - (p * slopes).sum(axis=0)).max(axis=0) >= 0.005 / classes
        if not moving.any():
            break
        for t in range(classes):
            step = ((p * slopes).sum(axis=0) - slopes[t]) / system[t, t] * moving
            p[t] += step
            p, slopes = p / (1 + step), (slopes + step * system[t]) / (1 + step)
    return p
