"""What a solver or a model may ask of a kernel matrix."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from widemargin.arrays import ROUNDING, Array, Data
from widemargin.matrix.handles import Handle, calling_back
from widemargin.runtime.crew import Crew
from widemargin.runtime.threads import Team

Weights = Any
"""A vector with one weight a column, or a CSR matrix of columns by outputs."""

COSTLY = 90
"""The cost above which an entry is worth storing, however long its row."""

_TILE = 2**20  # entries


class KernelMatrix(ABC):
    """A kernel bound to data, never stored whole. `rows` and `cols` are arrays of row numbers."""

    dtype: Any = np.float64

    rounding: float = ROUNDING[np.float64]
    """The typical error of the least accurate entries."""

    magnitude: float = 1.0
    """A bound on the size of the entries."""

    cost: float = 0.0
    """The time that one entry takes, in multiply-adds on the CPU."""

    uses_blas: bool = True

    chunked: bool = True
    """Whether a long prediction is best cut up among local threads."""

    team: Team = Team(1)
    """The threads that compiled code may hold while it works through a `handle`."""

    core_size: int = 4096
    """The most variables whose rows a solver should store, unless entries are `COSTLY`."""

    batch: int = 32
    """The fewest rows that are worth a call to `fill`."""

    @property
    def exact(self) -> "KernelMatrix":
        """The same matrix in float64."""
        return self

    @property
    def twins(self) -> Array | None:
        """For each row, the first that is identical to it, if that is known and they are many."""
        return None

    def handle(self, crew: Crew) -> Handle:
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
        result = np.zeros((len(rows), *weights.shape[1:]))
        for across in spans(len(cols), 1024):
            part = weights[across]
            for down in spans(len(rows), _TILE // part.shape[0]):
                result[down] += self.block(rows[down], cols[across]) @ part
        return result

    @abstractmethod
    def against(self, data: Data) -> "KernelMatrix":
        """Keep the columns, and take the rows from other data."""


def spans(count: int, size: float) -> Iterator[slice]:
    """Cut `range(count)` into slices of `size`, or of one if that is less."""
    step = max(1, int(size))
    return (slice(begin, begin + step) for begin in range(0, count, step))
