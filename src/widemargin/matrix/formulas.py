"""Express each built-in kernel for the fused loop, and say how accurate that will be."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from widemargin.arrays import overflow_error
from widemargin.kernels import RBF, Laplacian, Linear, Named, Polynomial, Sigmoid, gamma_of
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

_LOG2E = math.log2(math.e)
_formula = lru_cache()(Formula)  # Making one takes a tenth of a one-row prediction.


def cancels(kernel: Named, rows: Rows, cols: Rows, width: int, dtype: Any) -> bool:
    """Tell whether rows lie too far from the origin to find distances as ‖a‖² − 2a·b + ‖b‖²."""
    limit = 128 if dtype == np.float32 else 1000
    return (
        isinstance(kernel, RBF)
        and gamma_of(kernel, width) * min(rows.largest, cols.largest) > limit
    )


def formula_for(
    kernel: Named, rows: Rows, cols: Rows, width: int, dtype: Any
) -> tuple[Formula, float, float]:
    """Express a kernel for the fused loop. Give its entries' size, and their error in roundings."""
    terms = width if cols.dense else len(cols.values) / max(len(cols.norms), 1)
    growth = 1 + math.sqrt(terms / 3)  # of the error along a sum of that many terms
    product, unit, row_norm, col_norm = DOT, 1.0, rows.largest, cols.largest
    if cols.step:  # The sum is exact. What is left is each value's distance from the grid.
        product, unit, growth = WHOLE_DOT, cols.step**2, 3.0
    dot = math.sqrt(row_norm) * math.sqrt(col_norm)
    if isinstance(kernel, Linear):
        return _formula(product, IDENTITY, 0, unit, 0.0, 0.0, 0.0), dot, growth * dot
    gamma = gamma_of(kernel, width)
    if isinstance(kernel, Polynomial):
        base = gamma * dot + abs(kernel.coef0)
        if kernel.degree * math.log10(max(base, 1)) > 290:
            raise overflow_error()
        formula = _formula(product, POWER, kernel.degree, gamma * unit, 0.0, 0.0, kernel.coef0)
        return formula, base**kernel.degree, (1 + kernel.degree * growth) * base**kernel.degree
    if isinstance(kernel, Sigmoid):
        scale, offset = -2 * _LOG2E * gamma, -2 * _LOG2E * kernel.coef0
        formula = _formula(product, TANH, 0, scale * unit, 0.0, 0.0, offset)
        return formula, 1.0, 4 + growth * gamma * dot
    rate, reach = -gamma * _LOG2E, gamma * min(row_norm, col_norm)
    if isinstance(kernel, Laplacian):
        formula = _formula(MANHATTAN, EXP2, 0, rate, 0.0, 0.0, 0.0)
        if cols.dense:
            return formula, 1.0, 3 + growth * (1 + math.sqrt(gamma * reach))
        return replace(formula, packed_factor=rate), 1.0, 3 + growth * reach
    if cols.dense and cancels(kernel, rows, cols, width, dtype):  # Differences take twice as long.
        formula = _formula(SQUARED_DISTANCE, EXP2, 0, rate, 0.0, 0.0, 0.0)
        return formula, 1.0, 3 + growth + math.sqrt(reach)
    return _formula(product, EXP2, 0, -2 * rate * unit, rate, rate, 0.0), 1.0, 3 + growth * reach
