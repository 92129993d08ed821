"""Data in the form that the fused loop reads."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from widemargin.arrays import (
    Array,
    Data,
    densified,
    is_sparse,
    overflow_error,
    read_only,
    require_finite,
)
from widemargin.jit.decorators import compiled_sums
from widemargin.jit.simd import at, put
from widemargin.jit.structs import Struct
from widemargin.jit.threads import Team
from widemargin.matrix.centring import centre_of, sample_of, shifted
from widemargin.matrix.design import DesignMatrix, sparse_rows
from widemargin.matrix.rounding import ROUNDOFF, U64

_SPARSE_COST = 2.0  # a stored non-zero costs the loop this many dense columns
_SPARSE_OVERHEAD = 8  # and a sparse row this many more
_NO_COLUMNS = np.empty(0, np.uint32)


@dataclass(eq=False)
class Rows(Struct):
    """Row i is `values[starts[i]:starts[i + 1]]`, in `columns` of the same span unless dense."""

    values: Array
    starts: Array
    columns: Array
    norms: Array  # Σx², or Σ|x| for the Manhattan distance
    width: int
    dense: bool
    largest: float  # of the norms
    longest: int  # the most values in a row
    error: float  # that storing a row can cause, relative to its length
    step: float = 0.0  # If not 0, `values` holds whole numbers of this: see `operand`.


@dataclass(frozen=True)
class RowLayout:
    """How to store rows, chosen from the data's shape and not from its container."""

    centre: Array | None  # subtracted from every row, for a kernel of differences
    dense: bool
    manhattan: bool
    cost: float  # the work in one entry, in dense columns

    @classmethod
    def choose(cls, data: Data, shiftable: bool, manhattan: bool) -> "RowLayout":
        count, width = data.shape
        centre = centre_of(data) if shiftable else None
        if is_sparse(data) and data.nnz * _SPARSE_COST + _SPARSE_OVERHEAD * count < count * width:
            return cls(centre, False, manhattan, data.nnz / count * _SPARSE_COST)
        sample = densified(sample_of(data))
        stored = np.count_nonzero(sample if centre is None else sample != centre) / len(sample)
        cost = stored * _SPARSE_COST + _SPARSE_OVERHEAD
        return cls(centre, width <= cost, manhattan, min(width, cost))

    def arrange(self, data: Data, dtype: DTypeLike, team: Team) -> Rows:
        """Store `data` in this layout, refusing what is not finite. Sparse rows are float64."""
        norms = np.empty(data.shape[0])
        if self.dense:
            values, starts, columns = self._dense(densified(data), dtype, norms, team)
        elif is_sparse(data):
            values, starts, columns = self._kept_sparse(data, norms, team)
        else:
            values, starts, columns = self._made_sparse(data, norms, team)
        if not (largest := norms.max(initial=0)) < 1e300:
            require_finite(data)
            raise overflow_error()
        if self.manhattan and not self.dense:
            norms = _row_sums(np.abs(values), starts)
            largest = norms.max(initial=0)
        width, error = data.shape[1], 0.0 if self.dense or self.centre is None else U64
        longest = width if self.dense else int((starts[1:] - starts[:-1]).max(initial=0))
        if values.dtype == np.float32:
            error = ROUNDOFF[np.float32] + U64
        return Rows(
            values, starts, columns, norms, width, self.dense, float(largest), longest, error
        )

    def origin(self, width: int) -> Array:
        return np.zeros(width) if self.centre is None else self.centre

    def _dense(self, data: Array, dtype: DTypeLike, norms: Array, team: Team) -> tuple[Array, ...]:
        count, width = data.shape
        if dtype == np.float64:  # Shared with the caller, so not centred: see `formulas.cancels`.
            values, origin = np.ascontiguousarray(data, dtype), np.zeros(width)
            copy = np.empty(0, np.float32)
        else:
            values = copy = np.empty(data.size, dtype)
            origin = self.origin(width)
        source = read_only(np.ascontiguousarray(data))
        team.split(count, width, lambda a, b: _centre(source, origin, a, b, norms, copy))
        return values.reshape(-1), np.arange(0, data.size + 1, width), _NO_COLUMNS

    def _made_sparse(self, data: Array, norms: Array, team: Team) -> tuple[Array, ...]:
        count, width = data.shape
        source, origin = read_only(np.ascontiguousarray(data)), self.origin(width)
        starts = np.zeros(count + 1, np.int64)
        team.split(count, width, lambda a, b: _count(source, origin, a, b, norms, starts))
        np.cumsum(starts, out=starts)
        values, columns = np.empty(starts[-1]), np.empty(starts[-1], np.uint32)
        team.split(count, width, lambda a, b: _fill(source, origin, a, b, starts, values, columns))
        return values, starts, columns

    def _kept_sparse(self, data: Data, norms: Array, team: Team) -> tuple[Array, ...]:
        data = shifted(data, self.centre)
        values, starts = np.ascontiguousarray(data.data, float), data.indptr.astype(np.int64)
        norms[:] = DesignMatrix(sparse_rows(data), len(norms), team).norms
        return values, starts, data.indices.astype(np.uint32)


def _row_sums(values: Array, starts: Array) -> Array:
    return np.add.reduceat(np.append(values, 0), starts)[:-1] * (starts[1:] > starts[:-1])


@compiled_sums
def _centre(data: Array, origin: Array, begin: int, end: int, norms: Array, copy: Array) -> None:
    width = data.shape[1]
    for row in range(begin, end):
        total = 0.0
        for k in range(width):
            value = at(data, row * width + k) - at(origin, k)
            total += value * value
            if len(copy):
                put(copy, row * width + k, value)
        norms[row] = total


@compiled_sums
def _count(data: Array, origin: Array, begin: int, end: int, norms: Array, starts: Array) -> None:
    width = data.shape[1]
    for row in range(begin, end):
        total, stored = 0.0, 0
        for k in range(width):
            value = at(data, row * width + k) - at(origin, k)
            total += value * value
            stored += value != 0
        norms[row], starts[row + 1] = total, stored


@compiled_sums
def _fill(
    data: Array, origin: Array, begin: int, end: int, starts: Array, values: Array, columns: Array
) -> None:
    width = data.shape[1]
    for row in range(begin, end):
        place, stop, k = starts[row], starts[row + 1], 0
        while place < stop and k < width:  # Write every value, and step on only past a non-zero.
            value = at(data, row * width + k) - at(origin, k)
            put(values, place, value)
            put(columns, place, k)
            place += value != 0
            k += 1
