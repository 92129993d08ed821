"""Whole RBF matrices for many fits, each from one table of squared distances."""

from functools import cached_property

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.threads import Team
from widemargin.matrix.centring import centre_of
from widemargin.matrix.protocol import spans
from widemargin.matrix.rounding import U64
from widemargin.matrix.stored import PrecomputedMatrix

_BAND = 128  # rows computed at a time
_FARTHEST = 1000  # gamma ‖x‖², past which ‖a‖² − 2a·b + ‖b‖² cancels too much


class Distances:
    """Rows are stored in the given `order`: by class, a pair reads two stretches of each row."""

    def __init__(self, data: Array, order: Array, team: Team) -> None:
        self._rows, self._places, self._team = data[order] - centre_of(data), order.argsort(), team
        self._norms = np.einsum("ij,ij->i", self._rows, self._rows)
        self._bands = [*spans(len(data), _BAND)]

    def rbf(self, gamma: float) -> PrecomputedMatrix | None:
        """Give the RBF matrix, unless these distances are too coarse for it."""
        if not (reach := gamma * self._norms.max()) < _FARTHEST:
            return None
        squares, values = self._squares, np.empty_like(self._squares)

        def fill(band: slice) -> None:
            np.exp(np.multiply(squares[band], -gamma, out=values[band]), out=values[band])

        self._team.map(fill, self._bands)
        # Centring, the product and the norms each round. In all, the exponent is off by at most
        # 2 · columns + 12 roundings of the sum of two rows' reaches. NumPy's exp adds 8 at most.
        error = U64 * (8 + (2 * self._rows.shape[1] + 12) * 2 * reach)
        return PrecomputedMatrix(values, self._places, 1.0, error)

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
