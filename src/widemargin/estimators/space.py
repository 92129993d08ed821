"""The parameters worth searching for a support vector machine, scaled to the data."""

import math
from typing import Any

import numpy as np

from widemargin.arrays import Data, is_sparse, overflow_error, require_finite
from widemargin.kernels import NAMED, RBF, Laplacian, Linear, Polynomial
from widemargin.model import Formulation
from widemargin.model_selection.spaces import IntRange, LogRange
from widemargin.training.targets import Targets

_SAMPLE = 2000  # rows


def space_for(
    formulation: Formulation, kernel: Any, tol: float, data: Data, examples: Targets
) -> dict[str, Any]:
    """Give ranges whose middles are a fair first guess. Only a kernel's bare name is tuned."""
    kind = NAMED.get(kernel.strip().lower()) if isinstance(kernel, str) else None
    space: dict[str, Any] = {}
    unit = 1.0
    if formulation in ("epsilon_svr", "nu_svr"):
        unit = _rounded(examples.targets.std())
    if formulation == "nu_svc":
        space["nu"] = LogRange((most := 0.9 * examples.largest_nu) / 256, most)
    elif formulation == "one_class":
        space["nu"] = LogRange(2**-8, 2**-1)
    elif kind is Linear:
        space["C"] = _around(unit / _rounded(_spread(data, 2)), -6, 10)
    else:
        space["C"] = (
            _around(unit, -4, 12) if examples.classes is not None else _around(unit, -6, 10)
        )
    if kind in (RBF, Laplacian):
        space["gamma"] = _around(1 / _rounded(_spread(data, 2 if kind is RBF else 1)), -9, 7)
    elif kind not in (None, Linear):  # These see lengths, and not distances.
        space["gamma"] = _around(1 / _rounded(_spread(data, 2, centred=False)), -6, 2)
    if kind is Polynomial:
        space |= {"degree": IntRange(2, 4), "coef0": [0.0, 1.0]}
    if formulation == "epsilon_svr":
        space["epsilon"] = _around(unit, -7, -1)
    if unit < 2**-3:  # tol is in the targets' unit, and must stay small beside them.
        space["tol"] = [tol * unit]
    return space


def _around(unit: float, low: int, high: int) -> LogRange:
    return LogRange(unit * 2.0**low, unit * 2.0**high)


def _rounded(scale: float) -> float:
    """Give the nearest power of two, which no single fold's rows decide."""
    if not math.isfinite(scale):
        raise overflow_error()
    return 2.0 ** round(math.log2(scale)) if scale > 1e-200 else 1.0


def _spread(data: Data, power: int, centred: bool = True) -> float:
    """Give the mean over rows of Σ |x − mean| ** power."""
    require_finite(data)
    sample = data[:: data.shape[0] // _SAMPLE + 1].astype(float)
    count = sample.shape[0]
    mean = np.asarray(sample.mean(axis=0)).ravel() * centred
    if not is_sparse(sample):
        return float((abs(sample - mean) ** power).sum() / count)
    absent = count - np.bincount(sample.indices, minlength=len(mean))
    stored = (abs(sample.data - mean[sample.indices]) ** power).sum()
    return float((stored + absent @ abs(mean) ** power) / count)
