"""A kernel that has no fused formula, such as a user's, evaluated tile by tile."""

import copy
from collections.abc import Callable

import numpy as np

from widemargin.arrays import (
    Array,
    Data,
    count_rows,
    densified,
    overflow_error,
    require_finite,
    take_rows,
)
from widemargin.kernels import is_built_in
from widemargin.matrix.protocol import KernelMatrix, spans
from widemargin.matrix.rounding import ErrorBound

_SAMPLE = 16  # rows from which the size of the values is judged
_TILE = 2**21  # entries


class CustomMatrix(KernelMatrix):
    """A user's own kernel, on rows of numbers or on any sequence of objects.

    Its values are taken as exact. `magnitude` is only a guess, so their sums are bounded by mass.
    """

    bound = ErrorBound.of(np.float64, 0.0, 1.0, 0.0, True)
    cost = 1000.0
    batch = 64
    from_user = True

    def __init__(self, kernel: Callable[[Data, Data], Array], data: Data) -> None:
        self.kernel = kernel
        self._down = self._across = self._checked(data)
        sample = np.arange(0, count_rows(data), count_rows(data) // _SAMPLE + 1)
        self.magnitude = float(abs(self.block(sample, sample)).max())

    def against(self, data: Data) -> KernelMatrix:
        other = copy.copy(self)
        other._down = self._checked(data)
        return other

    def _checked(self, data: Data) -> Data:
        if is_built_in(self.kernel):  # A user's kernel may take anything, and is checked earlier.
            require_finite(data)
        return data

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        across = take_rows(self._across, cols)
        for part in spans(len(rows), _TILE / max(len(cols), 1)):
            values = np.asarray(densified(self.kernel(take_rows(self._down, rows[part]), across)))
            if values.shape != (shape := (len(rows[part]), len(cols))):
                raise ValueError(
                    f"The kernel was given {shape[0]} and {shape[1]} rows, so it should return a "
                    f"matrix of shape {shape}, not {values.shape}."
                )
            if not np.isfinite(values).all():
                raise overflow_error()
            out[part, corner : corner + len(cols)] = values
