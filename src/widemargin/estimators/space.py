"""The parameters worth searching for a support vector machine, scaled to the data."""

import math
from typing import Any

import numpy as np

from widemargin.arrays import Data, is_sparse, overflow_error, require_finite
from widemargin.kernels import NAMED, Linear, Polynomial
from widemargin.model_selection.spaces import IntRange, LogRange
from widemargin.problems import FORMULATIONS
from widemargin.training.targets import Targets

_SAMPLE = 2000  # rows


def space_for(
    formulation: str, kernel: Any, tol: float, data: Data, targets: Targets
) -> dict[str, Any]:
    """Give ranges whose middles are a fair first guess. Only a kernel's bare name is tuned."""
    kind = NAMED.get(kernel.strip().lower()) if isinstance(kernel, str) else None
    space: dict[str, Any] = {}
    _, purpose, parameters = FORMULATIONS[formulation]
    unit = _rounded(targets.targets.std()) if purpose == "regression" else 1.0
    if "C" in parameters and kind is Linear:
        space["C"] = _around(unit / _rounded(_spread(data, 2)), -6, 10)
    elif "C" in parameters:
        space["C"] = _around(unit, -6, 10) if targets.classes is None else _around(unit, -4, 12)
    elif "nu" in parameters:
        most = 0.5 if targets.classes is None else 0.9 * targets.largest_nu
        space["nu"] = LogRange(2**-8 if targets.classes is None else most / 256, most)
    if kind and kind.distance_power:
        space["gamma"] = _around(1 / _rounded(_spread(data, kind.distance_power)), -9, 7)
    elif hasattr(kind, "gamma"):
        space["gamma"] = _around(1 / _rounded(_spread(data, 2, centred=False)), -6, 2)
    if kind is Polynomial:
        space |= {"degree": IntRange(2, 4), "coef0": [0.0, 1.0]}
    if "epsilon" in parameters:
        space["epsilon"] = _around(unit, -7, -1)
    if unit < 2**-3:  # tol is in the targets' unit, and must stay small beside them.
        space["tol"] = [tol * unit]
    return space


def linear_space(loss: str, least_c: float | None, data: Data, targets: Targets) -> dict[str, Any]:
    """Give the ranges for a linear model. With the L1 penalty, they start from `least_c`."""
    if least_c is not None:
        return {"C": _around(_rounded(least_c) if least_c < math.inf else 1.0, 1, 15)}
    unit = _rounded(targets.targets.std()) if targets.classes is None else 1.0
    cost = 1.0 if loss.startswith("squared") else unit
    space = {"C": _around(cost / _rounded(_spread(data, 2)), -8, 8)}
    return space if targets.classes is not None else space | {"epsilon": _around(unit, -7, -1)}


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
