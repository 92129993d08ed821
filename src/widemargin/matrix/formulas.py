"""Express each built-in kernel as a `Formula`, and count the roundings in one of its entries.

Below, u is the unit roundoff and γ is gamma. The counts follow the operations in `tiles`.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from widemargin.arrays import Array, overflow_error
from widemargin.jit.exponential import EXP2_ROUNDINGS
from widemargin.kernels import RBF, Laplacian, Linear, Named, Polynomial, Sigmoid, gamma_of
from widemargin.matrix.rounding import FIRST_ORDER, ROUNDOFF, TINY, U64, ErrorBound
from widemargin.matrix.rows import Rows
from widemargin.matrix.tiles import (
    DOT,
    EXP2,
    IDENTITY,
    MANHATTAN,
    POWER,
    SQUARED_DISTANCE,
    TANH,
    WHOLE_DOT,
    Formula,
)

FUSED = Linear, Polynomial, Sigmoid, RBF, Laplacian
"""The kernels that have a case in `express`. Any other is computed by its own `evaluate`."""

_LOG2E = math.log2(math.e)
_FARTHEST = 128  # γ‖x‖², past which ‖a‖² − 2a·b + ‖b‖² cancels too much
_FADED = 10  # the exponent past which an entry's error is bounded by size, and not in proportion
_SHORTEST_STRETCH = 32  # columns
_formula = lru_cache()(Formula)  # Making one takes a tenth of a one-row prediction.


@dataclass(eq=False, slots=True)
class Expression:
    """A kernel between two tables. Row x has the figure e(x) = (`base` + `slope` · norm) ^ `power`.

    If there is no `share`, an entry K is off by at most (e(a) + e(b)) · (K + `floor`). Otherwise it
    is no larger than e(a) · e(b), and is off by at most that `share` of this.
    """

    formula: Formula
    magnitude: float
    base: float
    slope: float
    power: float = 1.0
    share: float | None = None
    floor: float = 0.0
    per_value: float = 0.0
    """What `slope` gains for each value that a sparse row stores."""

    def error(self, rows: Rows, cols: Rows) -> float:
        """Bound the error of every entry."""
        a, b = (
            self.base + (self.slope + self.per_value * side.longest) * side.largest
            for side in (rows, cols)
        )
        if self.share is None:
            return a + b if a + b < FIRST_ORDER else math.inf
        return self.share * (math.sqrt(a) * math.sqrt(b)) ** (2 * self.power)

    def bound(self, rows: Rows, cols: Rows, dtype: Any) -> ErrorBound:
        """Bound the error of each entry. The `error` must be finite."""
        across = self._figures(cols)
        down = across if rows is cols else self._figures(rows)
        if self.share is not None:
            return ErrorBound.of(dtype, down, across, self.share, False)
        # For any m > 0, e(a) + e(b) ≤ (e(a) + m) · max(1, e(b) / m). It is close for a typical m.
        typical = float(np.add.reduce(across)) / len(across)
        down, across = down + typical, np.maximum(across, typical) / typical
        floor = self.floor + TINY[dtype] / ROUNDOFF[dtype]  # for an entry that is nearly zero
        return ErrorBound.of(dtype, down, across, floor, True)

    def _figures(self, rows: Rows) -> Array:
        stored = rows.starts[1:] - rows.starts[:-1] if self.per_value else 0
        figures = (self.slope + self.per_value * stored) * rows.norms + self.base
        return figures if self.power == 1 else figures**self.power


def cancels(kernel: Named, cols: Rows, width: int) -> bool:
    """Tell whether distances from these rows must be found from differences, not from norms."""
    return isinstance(kernel, RBF) and gamma_of(kernel, width) * cols.largest > _FARTHEST


def express(kernel: Named, rows: Rows, cols: Rows, width: int, dtype: Any) -> Expression:
    """The formula depends on `cols` alone, so that a row's values do not depend on its batch."""
    u, stored = ROUNDOFF[dtype], rows.error + cols.error
    product, unit, stretch, summing = DOT, 1.0, cols.width, max(rows.longest, cols.longest) * u
    if cols.step:  # The sum is exact, and is rounded once.
        product, unit, summing = WHOLE_DOT, cols.step**2, u
    elif cols.dense and dtype == np.float32:
        # Each stretch is summed apart. Adding it rounds a total of up to twice the size.
        stretch = max(_SHORTEST_STRETCH, math.isqrt(2 * width))
        summing = (min(stretch, width) + 2 * ((width - 1) // stretch)) * u
    # Relative to ‖a‖‖b‖: the stored rows, the sum, the scale, the product with it, and an addition.
    dot = stored + summing + 3 * u + 5 * U64
    longest = math.sqrt(rows.largest) * math.sqrt(cols.largest)
    if isinstance(kernel, Linear):
        formula = _formula(product, stretch, IDENTITY, 0, unit, 0.0, 0.0, 0.0)
        return Expression(formula, longest, 0.0, 1.0, 0.5, dot)
    gamma = gamma_of(kernel, width)
    if isinstance(kernel, Polynomial):
        # The base is at most √(γ‖a‖² + |coef0|) √(γ‖b‖² + |coef0|), and each factor rounds once.
        degree, constant = kernel.degree, abs(kernel.coef0)
        if degree * math.log10(gamma * max(rows.largest, cols.largest) + constant + 1e-300) > 290:
            raise overflow_error()
        formula = _formula(product, stretch, POWER, degree, gamma * unit, 0.0, 0.0, kernel.coef0)
        magnitude, share = (gamma * longest + constant) ** degree, math.expm1(degree * (dot + u))
        return Expression(formula, magnitude, constant, gamma, degree / 2, share)
    exp = EXP2_ROUNDINGS[dtype] * u
    if isinstance(kernel, Sigmoid):
        # tanh has a slope of at most 1. Forming it passes on half of exp's error, and adds 5 u.
        scale, offset = -2 * _LOG2E * gamma, -2 * _LOG2E * kernel.coef0
        formula = _formula(product, stretch, TANH, 0, scale * unit, 0.0, 0.0, offset)
        return Expression(formula, 1.0, 1 + abs(kernel.coef0), gamma, 0.5, dot + exp / 2 + 5 * u)

    # An error in the exponent D is a relative error in the entry.
    rate, manhattan = -gamma * _LOG2E, isinstance(kernel, Laplacian)
    if cols.dense and (manhattan or cancels(kernel, cols, width)):
        measure = MANHATTAN if manhattan else SQUARED_DISTANCE
        formula = _formula(measure, stretch, EXP2, 0, rate, 0.0, 0.0, 0.0)
        # The terms are positive, so D's own error is in proportion to it. D · exp(−D) falls, so
        # what holds at _FADED holds beyond. Storing a row x moves D by at most its relative error
        # times γ‖x‖₁ ≤ γ√width ‖x‖, or times 2√(Dγ) ‖x‖. Last, 2‖x‖ ≤ typical + ‖x‖² / typical.
        lever = gamma * math.sqrt(width) if manhattan else 2 * math.sqrt(_FADED * gamma)
        moved, typical = lever * max(rows.error, cols.error) / 2, math.sqrt(cols.largest) / 2 or 1.0
        base = (exp + _FADED * (summing + 5 * u + 5 * U64)) / 2 + moved * typical
        return Expression(formula, 1.0, base, moved / typical, floor=math.exp(-_FADED))
    # With n = γ · norm, both γ Σ|2ab| and D / 2 are at most n(a) + n(b). Each n is itself a sum in
    # float64, and is rounded when it is stored and when the two are added.
    norms = (max(rows.longest, cols.longest) + 5) * U64 + 2 * u
    if manhattan:  # A term |a − b| − |a| is rounded twice, and is at most |b|.
        formula = _formula(MANHATTAN, stretch, EXP2, 0, rate, rate, 0.0, 0.0)
        return Expression(formula, 1.0, exp / 2, gamma * (dot + norms + 3 * u))
    formula = _formula(product, stretch, EXP2, 0, -2 * rate * unit, rate, rate, 0.0)
    if cols.dense:
        return Expression(formula, 1.0, exp / 2, gamma * (dot + norms + u))
    # Only columns that both rows store are rounded, and each row has no fewer than those.
    slope = gamma * (dot - summing + norms + u)
    return Expression(formula, 1.0, exp / 2, slope, per_value=gamma * u)
