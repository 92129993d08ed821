"""What a solver or a model may ask of a kernel matrix."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data
from widemargin.jit.parallel import Workers
from widemargin.jit.threads import Team
from widemargin.matrix.dots import row_products
from widemargin.matrix.handles import Handle, calling_back
from widemargin.matrix.rounding import ROUNDOFF, ErrorBound

Weights = Any
"""A vector with one weight a column, or a CSR matrix of columns by outputs."""

COSTLY = 90
"""The cost above which an entry is worth storing, however long its row."""

_TILE, _WIDTH = 2**20, 1024  # entries, and columns
_COARSEST = 0.016  # error in an entry, for float32 to be tried at all
_FAINTEST = 1e-10  # entries, for float32 to hold their differences


class KernelMatrix(ABC):
    """A kernel bound to data, never stored whole. `rows` and `cols` are arrays of row numbers."""

    dtype: Any = np.float64

    error: float = 0.0
    """A bound on the error of the entries."""

    magnitude: float = 1.0
    """A bound on the size of the entries."""

    cost: float = 0.0
    """The time that one entry takes, in multiply-adds on the CPU."""

    uses_blas: bool = True

    chunked: bool = True
    """Whether a long prediction is best cut up among local threads."""

    team: Team = Team(1)
    """The threads that compiled code may hold while it works through a `handle`."""

    most_stored: int = 4096
    """The most variables whose rows a solver should store, unless entries are `COSTLY`."""

    batch: int = 32
    """The fewest rows that are worth a call to `fill`."""

    @property
    def exact(self) -> "KernelMatrix":
        """The same matrix in float64."""
        return self

    @property
    def quick(self) -> "KernelMatrix":
        """This matrix, or the exact one if float32 would be too coarse to help."""
        return self if self.error < _COARSEST and self.magnitude > _FAINTEST else self.exact

    @cached_property
    def bound(self) -> ErrorBound:
        """The error of each entry that `fill` gives."""
        return ErrorBound.uniform(self.dtype, self.magnitude, self.error)

    @property
    def noise(self) -> float:
        """A guess at an entry's usual error. It may steer a solver, but vouches for nothing."""
        return self.error / 16 + 1.5 * ROUNDOFF[self.dtype] * self.magnitude

    @property
    def originals(self) -> Array | None:
        """For each row, the first that is identical to it, if that is known and they are many."""
        return None

    def handle(self, workers: Workers) -> Handle:
        """Give the matrix to compiled code, which by default calls back into Python."""
        return calling_back(self)

    @abstractmethod
    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        """Write K[rows, cols] into `out`, which is C-ordered, from its column `corner` on."""

    def block(self, rows: Array, cols: Array) -> Array:
        """Give K[rows, cols]."""
        out = np.empty((len(rows), len(cols)), self.dtype)
        self.fill(rows, cols, out, 0)
        return out

    def apply(self, rows: Array, cols: Array, weights: Weights) -> Array:
        """Give K[rows, cols] @ weights, in float64."""
        return self.apply_with_errors(rows, cols, weights)[0]

    def apply_with_errors(self, rows: Array, cols: Array, weights: Weights) -> tuple[Array, Array]:
        """Give K[rows, cols] @ weights, and for each row the most by which an output can be off."""
        return tiled_product(self, self.bound, rows, cols, weights)

    @abstractmethod
    def against(self, data: Data) -> "KernelMatrix":
        """Keep the columns, and take the rows from other data."""


def tiled_product(
    matrix: KernelMatrix, bound: ErrorBound, rows: Array, cols: Array, weights: Weights
) -> tuple[Array, Array]:
    """Do as `apply_with_errors` does, from blocks whose entries have that `bound`."""
    values, mass = np.zeros((len(rows), *weights.shape[1:])), np.zeros(len(rows))
    sizes = bound.sizes(cols, weights)
    for across in spans(len(cols), _WIDTH):
        part = weights[across]
        for down in spans(len(rows), _TILE // part.shape[0]):
            block = matrix.block(rows[down], cols[across])
            values[down] += row_products(block, part)
            if bound.relative:
                mass[down] += row_products(np.abs(block, out=block), sizes[across])
    depth = min(len(cols), _WIDTH) + len(cols) // _WIDTH + 2
    return values, bound.errors(rows, depth, mass, sizes.sum(), values)


def spans(count: int, size: float) -> Iterator[slice]:
    """Cut `range(count)` into slices of `size`, or of one if that is less."""
    step = max(1, int(size))
    return (slice(begin, begin + step) for begin in range(0, count, step))
