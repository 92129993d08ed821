"""Worst-case bounds on the rounding error of a product K @ w.

Nothing here assumes that errors are independent: each rounding is counted at its largest, and all
in one direction. With u the unit roundoff, a term that passes through k roundings changes by at
most k·u of its size, to first order (Higham, "Accuracy and Stability of Numerical Algorithms",
chapter 3). `formulas` counts them for an entry of K, and `add_errors` for the sum of the terms.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.arrays import Array, is_sparse
from widemargin.jit.decorators import compiled, inlined, subroutine
from widemargin.jit.simd import at, put
from widemargin.jit.structs import Struct

ROUNDOFF: dict[Any, float] = {np.float32: 2.0**-24, np.float64: 2.0**-53}
"""The largest relative error of one rounding."""

TINY: dict[Any, float] = {np.float32: 2.0**-62, np.float64: 2.0**-510}
"""More than underflow can take from a product, and than `exp2` gives in place of zero."""

FIRST_ORDER = 1 / 32
"""A relative error up to this is at most 1.02 times its first-order bound."""

U64 = ROUNDOFF[np.float64]
_HIGHER_ORDERS = 1.1  # 1.02 each for an entry, its sum and the true size of the terms


@dataclass(eq=False)
class ErrorBound(Struct):
    """The error of each computed entry K[i, j]. An array of one number serves for every row.

    If `relative`, it is at most down[i] · across[j] · (|K[i, j]| + floor), and across[j] ≥ 1.
    Otherwise |K[i, j]| is at most down[i] · across[j], and the error is at most `floor` times that.
    """

    down: Array
    across: Array
    floor: float
    relative: bool
    roundoff: float
    tiny: float

    @classmethod
    def of(cls, dtype: Any, down: Any, across: Any, floor: float, relative: bool) -> "ErrorBound":
        if not isinstance(down, np.ndarray):
            down, across = np.array([down]), np.array([across])
        return cls(down, across, floor, relative, ROUNDOFF[dtype], TINY[dtype])

    @classmethod
    def uniform(cls, dtype: Any, magnitude: float, error: float) -> "ErrorBound":
        """Bound entries of at most that `magnitude`, which are off by at most that `error`."""
        root = math.sqrt(magnitude := max(magnitude, TINY[np.float64]))
        return cls.of(dtype, root, root, min(error / magnitude, 1e100), False)

    def widened(self, magnitude: float, error: float) -> "ErrorBound":
        """Bound other entries of the same formula, from their matrix's `magnitude` and `error`."""
        dtype = np.float32 if self.roundoff > U64 else np.float64
        if self.relative and error < FIRST_ORDER:
            return self.of(dtype, error, 1.0, self.floor, True)
        return self.uniform(dtype, magnitude, error)

    def sizes(self, cols: Array, weights: Any) -> Array:
        """Give `term_size` for each column. With many outputs, its largest weight counts."""
        largest = abs(weights).max(axis=1).toarray() if is_sparse(weights) else abs(weights)
        return self.across.take(cols, mode="clip") * largest

    def errors(self, rows: Array, depth: int, mass: Array, size: float, values: Array) -> Array:
        """Do as `add_errors` does, for sums that were wholly in float64."""
        errors, peaks = np.zeros(len(rows)), largest_outputs(values)
        _add_errors(self, np.array(rows, np.int64), depth, mass, float(size), peaks, errors)
        return errors


def largest_outputs(values: Array) -> Array:
    """Give the size of each row's largest output."""
    return abs(values) if values.ndim == 1 else abs(values).max(axis=1, initial=0)


@inlined
def term_size(bound: ErrorBound, col: int, weight: float) -> float:
    return at(bound.across, min(col, len(bound.across) - 1)) * abs(weight)


@subroutine
def add_errors(
    bound: ErrorBound,
    rows: Array,
    short: int,
    long: int,
    mass: Array,
    size: float,
    values: Array,
    errors: Array,
) -> None:
    """Add to `errors` the most by which a product that was added to `values` can be off.

    Each term met at most `short` roundings in the precision of K, and then `long` in float64.
    `size` is the sum of the `term_size`, and `mass` is |K| @ those. As a sum itself, it may have
    come out low by 64 roundings for each of the `long` ones.
    """
    sums, down, last = short * bound.roundoff + long * U64, bound.down, len(bound.down) - 1
    safety = _HIGHER_ORDERS + 64 * long * bound.roundoff
    relative, floor, tiny, last_sums = bound.relative, bound.floor, bound.tiny, long * U64
    for k in range(len(rows)):
        own = at(down, min(at(rows, k), last))
        if relative:
            error = (own + sums) * (at(mass, k) + floor * size)
        else:
            error = own * (floor + sums) * size
        put(errors, k, at(errors, k) + safety * (error + last_sums * abs(at(values, k)) + tiny))


@compiled
def _add_errors(
    bound: ErrorBound, rows: Array, long: int, mass: Array, size: float, values: Array, out: Array
) -> None:
    add_errors(bound, rows, 0, long, mass, size, values, out)
