"""The linear kernel, whose products go through a weight vector and form no kernel values."""

from functools import cached_property

import numpy as np

from widemargin.arrays import Array, Data, is_sparse
from widemargin.matrix.centring import shifted
from widemargin.matrix.design import DesignMatrix
from widemargin.matrix.dots import column_maxima, row_products, weighted_sums
from widemargin.matrix.protocol import KernelMatrix, Weights
from widemargin.matrix.rounding import U64, ErrorBound


class LinearMatrix(KernelMatrix):
    """K = `down` @ (`across` − `origin`)ᵀ. `blocks` gives its entries.

    `down` has had the origin taken off already. The weights cannot afford that rounding.
    """

    cost = 4.0

    def __init__(self, down: Data, across: Data, origin: Array, blocks: KernelMatrix) -> None:
        self.down, self.across, self.origin, self._blocks = down, across, origin, blocks
        self.dtype, self.batch = blocks.dtype, blocks.batch
        self.error, self.magnitude = blocks.error, blocks.magnitude

    @cached_property
    def exact(self) -> KernelMatrix:
        if self.dtype == np.float64:
            return self
        return LinearMatrix(self.down, self.across, self.origin, self._blocks.exact)

    @cached_property
    def design(self) -> DesignMatrix:
        """The rows, for a solver that keeps the weight vector itself."""
        return DesignMatrix.of(self.down, 0.0, self._blocks.team)

    @property
    def bound(self) -> ErrorBound:
        return self._blocks.bound

    def against(self, data: Data) -> KernelMatrix:
        down = shifted(data, self.origin)
        return LinearMatrix(down, self.across, self.origin, self._blocks.against(down))

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        self._blocks.fill(rows, cols, out, corner)

    def apply_with_errors(self, rows: Array, cols: Array, weights: Weights) -> tuple[Array, Array]:
        normals = weighted_sums(self.across, self.origin, cols, weights)
        if 4 * len(rows) > self.down.shape[0]:  # Cheaper than copying the rows.
            values = row_products(self.down, normals)[rows]
        else:
            values = row_products(self.down[rows], normals)
        cancelled = ((2 * len(cols) + 4) * U64) ** 2 * self.magnitude * abs(weights).sum()
        return values, np.full(len(rows), (self._losses @ abs(normals)).max() + cancelled)

    @cached_property
    def _losses(self) -> Array:
        """For each column, the most that a weight of 1 there can lose in a row's sum."""
        data = self.down
        if is_sparse(data):
            terms, largest = np.diff(data.indptr).max(), column_maxima(data)
        else:
            terms, largest = data.shape[1], abs(data).max(axis=0).astype(float)
        return (terms + 5) * U64 * largest
