"""What a solver or a model may ask of a kernel matrix.

Compiled code sees a matrix as a `Handle`: two operations, reached through their addresses. So the
solver is compiled once, whatever the kernel and wherever its values come from.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numba import from_dtype, int64

from widemargin.arrays import Array, Data
from widemargin.jit.decorators import inlined, subroutine
from widemargin.jit.linking import attempt, call_python, reraise
from widemargin.jit.parallel import Workers
from widemargin.jit.structs import Struct
from widemargin.jit.threads import Team
from widemargin.matrix.dots import row_products
from widemargin.matrix.rounding import ROUNDOFF, U64, ErrorBound

Weights = Any
"""A vector with one weight a column, or a CSR matrix of columns by outputs."""

COSTLY = 90
"""The cost above which an entry is worth storing, however long its row."""

_TILE, _WIDTH = 2**20, 1024  # entries, and columns
_COARSEST = 0.016  # error in an entry, for float32 to be tried at all
_FAINTEST = 1e-10  # entries, for float32 to hold their differences


@dataclass(eq=False)
class Handle(Struct):
    """The figures are those of `KernelMatrix`."""

    context: Any
    fill_code: int
    apply_code: int
    single: bool  # whether entries are float32
    bound: ErrorBound
    magnitude: float
    noise: float
    cost: float
    batch: int
    most_stored: int


def handle_of(matrix: "KernelMatrix", context: Struct, fill: Any, apply: Any) -> Handle:
    """`fill` and `apply` are subroutines like those below, but with `context` for the handle."""
    fill_code, apply_code = _codes(fill, apply, context._numba_type_, matrix.dtype)
    figures = matrix.magnitude, matrix.noise, matrix.cost, matrix.batch, matrix.most_stored
    return Handle(
        context, fill_code, apply_code, matrix.dtype == np.float32, matrix.bound, *figures
    )


@cache
def _codes(fill: Any, apply: Any, context: Any, dtype: Any) -> tuple[int, int]:
    ids, numbers = int64[::1], from_dtype(np.dtype(float))[::1]
    block = from_dtype(np.dtype(dtype))[:, ::1]
    return fill.address(context, ids, ids, block, int64), apply.address(
        context, ids, ids, numbers, numbers, numbers
    )


@inlined
def fill(handle: Handle, rows: Array, cols: Array, out: Array, corner: int) -> None:
    """Write K[rows, cols] into `out`, which has the matrix's dtype, from its column `corner` on."""
    if not attempt(handle.fill_code, handle.context, rows, cols, out, corner):
        reraise()


@inlined
def apply(
    handle: Handle, rows: Array, cols: Array, weights: Array, out: Array, errors: Array
) -> None:
    """Add K[rows, cols] @ weights to `out`, and a bound on its error to `errors`."""
    if (
        len(rows)
        and len(cols)
        and not attempt(handle.apply_code, handle.context, rows, cols, weights, out, errors)
    ):
        reraise()


@dataclass(eq=False)
class _Methods(Struct):
    fill: Callable[..., None]
    apply: Callable[..., None]


def _calling_back(matrix: "KernelMatrix") -> Handle:
    """Serve compiled code from a matrix's Python methods. They get copies, which they may keep."""

    def fill(rows: Array, cols: Array, out: Array, corner: int) -> None:
        matrix.fill(rows.copy(), cols.copy(), out, corner)

    def apply(rows: Array, cols: Array, weights: Array, out: Array, errors: Array) -> None:
        values, bounds = matrix.apply_with_errors(rows.copy(), cols.copy(), weights.copy())
        out += values
        errors += bounds + U64 * abs(out)

    return handle_of(matrix, _Methods(fill, apply), _fill_in_python, _apply_in_python)


@subroutine
def _fill_in_python(methods: _Methods, rows: Array, cols: Array, out: Array, corner: int) -> None:
    call_python(methods.fill, rows, cols, out, corner)


@subroutine
def _apply_in_python(
    methods: _Methods, rows: Array, cols: Array, weights: Array, out: Array, errors: Array
) -> None:
    call_python(methods.apply, rows, cols, weights, out, errors)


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

    from_user: bool = False
    """Whether the values were precomputed, or come from a kernel's own `evaluate`."""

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
        return _calling_back(self)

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
