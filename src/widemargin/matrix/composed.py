"""Sums, products and multiples of kernel matrices, which keep the speed of their parts."""

import math
from functools import cached_property

import numpy as np

from widemargin.arrays import Array, Data
from widemargin.matrix.protocol import KernelMatrix, Weights, spans
from widemargin.matrix.rounding import ROUNDOFF, TINY, U64, ErrorBound, largest_outputs

_TILE = 2**19  # entries


class Composed(KernelMatrix):
    """`factor` times the sum, or the product, of some matrices."""

    def __init__(self, parts: list[KernelMatrix], factor: float, product: bool) -> None:
        if len({part.dtype for part in parts}) > 1:
            parts = [part.exact for part in parts]
        self.parts, self.factor, self.product = parts, factor, product
        self.dtype, self.batch = parts[0].dtype, max(part.batch for part in parts)
        self.cost = sum(part.cost + 10 * product for part in parts)
        sizes, errors = [part.magnitude for part in parts], [part.error for part in parts]
        size, error = sum(sizes), sum(errors)
        if product:
            size = sizes[0] * sizes[1]
            error = errors[0] * (sizes[1] + errors[1]) + errors[1] * sizes[0]
        # Combining the parts, storing the factor and multiplying by it each round once.
        self.magnitude = factor * size
        self.error = factor * (error + 3 * ROUNDOFF[self.dtype] * size)
        self.error += TINY[self.dtype] * (1 + factor + size)
        if not self.error < math.inf:  # It may be 0 · ∞.
            self.error = math.inf

    @cached_property
    def exact(self) -> KernelMatrix:
        if self.dtype == np.float64:
            return self
        return Composed([part.exact for part in self.parts], self.factor, self.product)

    @cached_property
    def bound(self) -> ErrorBound:
        """Combine the parts' bounds, row by row. An exponential part is at most 1 everywhere."""
        if self.error == math.inf:
            return super().bound
        bounds = [
            ErrorBound.uniform(self.dtype, 1.0, part.error) if part.bound.relative else part.bound
            for part in self.parts
        ]
        down, across, share = bounds[0].down, bounds[0].across, bounds[0].floor
        for other in bounds[1:]:
            combine = np.multiply if self.product else np.hypot  # a₁b₁ + a₂b₂ ≤ ‖a‖‖b‖
            down, across = combine(down, other.down), combine(across, other.across)
            share = share + other.floor * (1 + share) if self.product else max(share, other.floor)
        root, share = math.sqrt(self.factor), share + 3 * ROUNDOFF[self.dtype]
        return ErrorBound.of(self.dtype, root * down, root * across, share, False)

    def against(self, data: Data) -> KernelMatrix:
        return Composed([part.against(data) for part in self.parts], self.factor, self.product)

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        combine = np.multiply if self.product else np.add
        for down in spans(len(rows), max(64, _TILE / max(len(cols), 1))):
            self.parts[0].fill(rows[down], cols, out[down], corner)
            values = out[down, corner : corner + len(cols)]
            for part in self.parts[1:]:
                combine(values, part.block(rows[down], cols), out=values)
            if self.factor != 1:
                values *= self.factor

    def apply_with_errors(self, rows: Array, cols: Array, weights: Weights) -> tuple[Array, Array]:
        if self.product:
            return super().apply_with_errors(rows, cols, weights)
        total, bound = np.zeros((len(rows), *weights.shape[1:])), np.zeros(len(rows))
        for part in self.parts:
            values, errors = part.apply_with_errors(rows, cols, weights)
            total += values
            bound += errors + 3 * U64 * largest_outputs(values)
        return self.factor * total, self.factor * bound
