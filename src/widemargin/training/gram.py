"""Whole RBF matrices for many fits on wide data, each from one table of squared distances."""

from functools import cached_property

import numpy as np

from widemargin.arrays import Array, read_only
from widemargin.matrix.centring import centre_of
from widemargin.matrix.protocol import ROUNDING, KernelMatrix, Weights, spans
from widemargin.matrix.stored import PrecomputedMatrix, add_rows
from widemargin.runtime.threads import Team

_BAND = 128  # rows computed at a time
_FARTHEST = 1000  # gamma ‖x‖², past which ‖a‖² − 2a·b + ‖b‖² cancels too much


class _Table(PrecomputedMatrix):
    """A symmetric matrix with entries from 0 to 1. Row i is stored at `places[i]`."""

    uses_blas = False

    def __init__(self, values: Array, places: Array, rounding: float) -> None:
        self._values, self._places, self.rounding = read_only(values), places, rounding

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        super().fill(self._places[rows], self._places[cols], out, corner)


class _Exact(_Table):
    """Holds the squared distances. Few float64 entries are asked for, so none are kept."""

    def __init__(self, squares: Array, places: Array, rounding: float, gamma: float) -> None:
        super().__init__(squares, places, rounding)
        self._gamma = gamma

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        super().fill(rows, cols, out, corner)
        block = out[: len(rows), corner : corner + len(cols)]
        np.exp(np.multiply(block, -self._gamma, out=block), out=block)


class Gram(_Table):
    dtype = np.float32

    def __init__(self, values: Array, places: Array, exact: KernelMatrix) -> None:
        super().__init__(values, places, 3 * ROUNDING[np.float32])
        self._exact = exact

    @property
    def exact(self) -> KernelMatrix:
        return self._exact

    def apply(self, rows: Array, cols: Array, weights: Weights) -> Array:
        if weights.ndim > 1:
            return super().apply(rows, cols, weights)
        result, places = np.zeros(len(rows)), self._places
        add_rows(self._values, places[cols], places[rows], np.ascontiguousarray(weights), result)
        return result


class Distances:
    """Rows are stored in the given `order`: by class, a pair reads two stretches of each row."""

    def __init__(self, data: Array, order: Array, team: Team) -> None:
        self._rows, self._places, self._team = data[order] - centre_of(data), order.argsort(), team
        self._norms = np.einsum("ij,ij->i", self._rows, self._rows)
        self._bands = [*spans(len(data), _BAND)]

    def gram(self, gamma: float) -> Gram | None:
        """Give the RBF matrix, unless these distances are too coarse for it."""
        if not (reach := gamma * self._norms.max()) < _FARTHEST:
            return None
        squares, values = self._squares, np.empty_like(self._squares, np.float32)

        def fill(band: slice) -> None:
            np.exp(np.multiply(squares[band], -gamma, out=values[band]), out=values[band])

        self._team.map(fill, self._bands)
        rounding = ROUNDING[np.float64] * (3 + reach * np.sqrt(self._rows.shape[1]))
        return Gram(values, self._places, _Exact(squares, self._places, rounding, gamma))

    @cached_property
    def _squares(self) -> Array:
        rows, norms = self._rows, self._norms
        squares = np.empty((len(rows), len(rows)))

        def fill(band: slice) -> None:
            later = slice(band.start, None)
            block = -2 * rows[band] @ rows[later].T
            block += norms[band, None]
            block += norms[later]
            squares[band, later] = np.maximum(block, 0, out=block)
            squares[later, band] = block.T

        self._team.map(fill, self._bands)
        np.fill_diagonal(squares, 0)
        return squares
