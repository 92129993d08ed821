"""Turn scikit-learn's kernel arguments into a kernel."""

import math
from dataclasses import fields
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data, is_sparse, overflow_error, read_only, require_finite
from widemargin.jit.decorators import compiled_sums
from widemargin.jit.simd import at
from widemargin.kernels import NAMED, Precomputed, parse


def chosen_kernel(
    kernel: Any, gamma: Any, degree: int, coef0: float, data: Data, weights: Array
) -> Any:
    """A bare name takes the other arguments. A description, object or callable is complete."""
    if isinstance(gamma, str) and gamma not in ("scale", "auto"):
        raise ValueError(f"gamma must be 'scale', 'auto' or a number, not {gamma!r}.")
    if not isinstance(kernel, str):
        if isinstance(kernel, type) or not (callable(kernel) or isinstance(kernel, Precomputed)):
            raise ValueError(
                f"kernel must be a name, a kernel object or a function, not {kernel!r}."
            )
        return kernel
    if kernel == "precomputed":
        return Precomputed()
    if (kind := NAMED.get(kernel.strip().lower())) is None:
        return parse(kernel)
    names = [field.name for field in fields(kind)]
    if "gamma" in names and isinstance(gamma, str):
        gamma = scale_gamma(data, weights) if gamma == "scale" else 1 / data.shape[1]
    settings = {"gamma": gamma, "degree": degree, "coef0": coef0}
    return kind(**{name: settings[name] for name in names if name in settings})


def scale_gamma(data: Data, weights: Array) -> float:
    """Give 1 / (columns · variance of all entries), counting each row `weights` times."""
    width, first = data.shape[1], int(weights.argmax())
    origin = float(
        data[first, 0]
    )  # Measured from one of its entries, constant data gives exactly 0.
    if is_sparse(data):
        stored = np.diff(data.indptr)
        offsets, shares = data.data.astype(float) - origin, np.repeat(weights, stored)
        absent = float((weights * (width - stored)).sum())
        total = (shares * offsets).sum() - absent * origin
        squares = (shares * offsets * offsets).sum() + absent * origin * origin
    else:
        total, squares = _moments(read_only(data), weights, origin)
    if not math.isfinite(squares):
        require_finite(data)
        raise overflow_error()
    count = weights.sum() * width
    variance = squares / count - (total / count) ** 2
    return 1 / (width * variance) if variance > 1e-300 else 1.0


@compiled_sums
def _moments(data: Array, weights: Array, origin: float) -> tuple[float, float]:
    total, squares, width = 0.0, 0.0, data.shape[1]
    for row in range(len(data)):
        weight = weights[row]
        for k in range(width if weight else 0):
            offset = at(data, row * width + k) - origin
            total += weight * offset
            squares += weight * offset * offset
    return total, squares
