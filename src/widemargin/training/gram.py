"""Whole RBF matrices for many fits, each from one table of squared distances."""

from functools import cached_property

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.threads import Team
from widemargin.matrix.binding import Placement
from widemargin.matrix.centring import NO_ORIGIN, centre_of
from widemargin.matrix.protocol import Weights, spans
from widemargin.matrix.rounding import U64
from widemargin.matrix.stored import PrecomputedMatrix, stored_product
from widemargin.training.trainer import Trainer

_BAND = 128  # rows computed at a time
_FARTHEST = 1000  # gamma ‖x‖², past which ‖a‖² − 2a·b + ‖b‖² cancels too much


class Gram(PrecomputedMatrix):
    """A matrix that is known to be symmetric, so that products may read along its rows."""

    uses_blas = False

    def apply(self, rows: Array, cols: Array, weights: Weights) -> Array:
        if weights.ndim > 1:
            return (weights.T @ self.exact.block(cols, rows)).T
        slots, places = self.places[cols], self.places[rows]
        return stored_product(self.values, slots, places, self.bound, rows, cols, weights)[0]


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
        squares, values = self._squares, np.empty_like(self._squares)

        def fill(band: slice) -> None:
            np.exp(np.multiply(squares[band], -gamma, out=values[band]), out=values[band])

        self._team.map(fill, self._bands)
        # Centring, the product and the norms each round. In all, the exponent is off by at most
        # 2 · columns + 12 roundings of the sum of two rows' reaches. NumPy's exp adds 8 at most.
        error = U64 * (8 + (2 * self._rows.shape[1] + 12) * 2 * reach)
        return Gram(values, self._places, 1.0, error)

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


class GramTrainer(Trainer):
    """Its models lack their vectors, since copying wide ones takes as long as a fit."""

    follows_c = True

    def __init__(self, gram: Gram, placement: Placement, team: Team) -> None:
        self.matrix, self.data, self.origin = gram, np.empty((len(gram.places), 0)), NO_ORIGIN
        self.placement, self.team = placement, team
