"""Sums, products and multiples of kernel matrices, which keep the speed of their parts."""

from functools import cached_property

import numpy as np

from widemargin.arrays import Array, Data
from widemargin.matrix.protocol import KernelMatrix, Weights, spans

_TILE = 2**19  # entries


class Composed(KernelMatrix):
    """`factor` times the sum, or the product, of some matrices."""

    def __init__(self, parts: list[KernelMatrix], factor: float, product: bool) -> None:
        if len({part.dtype for part in parts}) > 1:
            parts = [part.exact for part in parts]
        self.parts, self.factor, self.product = parts, factor, product
        self.dtype, self.batch = parts[0].dtype, max(part.batch for part in parts)
        self.cost = sum(part.cost + 10 * product for part in parts)
        sizes, errors = [part.magnitude for part in parts], [part.rounding for part in parts]
        if product:
            self.magnitude = factor * sizes[0] * sizes[1]
            self.rounding = factor * (errors[0] * sizes[1] + errors[1] * sizes[0])
        else:
            self.magnitude, self.rounding = factor * sum(sizes), factor * sum(errors)

    @cached_property
    def exact(self) -> KernelMatrix:
        if self.dtype == np.float64:
            return self
        return Composed([part.exact for part in self.parts], self.factor, self.product)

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

    def apply(self, rows: Array, cols: Array, weights: Weights) -> Array:
        if self.product:
            return super().apply(rows, cols, weights)
        return self.factor * np.sum(
            [part.apply(rows, cols, weights) for part in self.parts], axis=0
        )
