"""The linear kernel, whose products go through a weight vector and form no kernel values."""

import numpy as np

from widemargin.arrays import Array, Data, densified
from widemargin.matrix.protocol import KernelMatrix, Weights


class LinearMatrix(KernelMatrix):
    """K = `down` @ `across`ᵀ. `blocks` is the same matrix, and serves the working sets."""

    cost = 4.0

    def __init__(self, down: Data, across: Data, blocks: KernelMatrix) -> None:
        self.down, self.across, self._blocks = down, across, blocks
        self.dtype, self.batch = blocks.dtype, blocks.batch
        self.rounding, self.magnitude = blocks.rounding, blocks.magnitude
        self._exact = self if blocks.dtype == np.float64 else None

    @property
    def exact(self) -> KernelMatrix:
        self._exact = self._exact or LinearMatrix(self.down, self.across, self._blocks.exact)
        return self._exact

    def against(self, data: Data) -> KernelMatrix:
        return LinearMatrix(data, self.across, self._blocks.against(data))

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        self._blocks.fill(rows, cols, out, corner)

    def apply(self, rows: Array, cols: Array, weights: Weights) -> Array:
        normal = densified(self.across[cols].T @ weights)
        if 4 * len(rows) > self.down.shape[0]:  # Cheaper than copying the rows.
            return (self.down @ normal)[rows]
        return self.down[rows] @ normal
