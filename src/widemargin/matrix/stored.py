"""Kernel values that are read from memory."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data, densified, read_only, require_finite
from widemargin.jit.decorators import compiled, inlined, subroutine
from widemargin.jit.parallel import Workers
from widemargin.jit.simd import at, put
from widemargin.jit.structs import Struct
from widemargin.matrix.protocol import Handle, KernelMatrix, Weights, handle_of, tiled_product
from widemargin.matrix.rounding import ROUNDOFF, TINY, ErrorBound, add_errors

_READ_COST = 20.0  # multiply-adds
_BAND = 32  # rows


@dataclass(eq=False)
class _StoredValues(Struct):
    values: Array
    places: Array
    bound: ErrorBound
    symmetric: bool
    scratch: Array
    mass: Array


class PrecomputedMatrix(KernelMatrix):
    """Values in float64, which are read in float32 unless it is `exact`."""

    dtype: Any = np.float32
    cost = _READ_COST

    def __init__(
        self, values: Array, places: Array, magnitude: float, error: float, skew: float | None = 0.0
    ) -> None:
        """Row and column i are stored at `places[i]`. The values have that relative `error`.

        A solver reads K[i, j] for K[j, i], from which it differs by at most `skew`. That is None
        where the rows are not the columns.
        """
        self.values, self.places, self.magnitude = read_only(values), places, magnitude
        self._error, self._skew, self._symmetric = error, skew or 0.0, skew == 0
        self.from_user = not error
        self.error = (error + ROUNDOFF[np.float32]) * magnitude + self._skew

    @classmethod
    def given(cls, data: Data, training: bool = True) -> "PrecomputedMatrix":
        """Take values that the caller computed, refusing any that are not finite."""
        values = np.ascontiguousarray(densified(data), float)
        if not np.isfinite(magnitude := max(values.max(), -values.min())):
            require_finite(data)
        skew = _largest_skew(read_only(values)) if training else None
        return cls(values, np.arange(max(values.shape)), magnitude, 0.0, skew)

    @cached_property
    def exact(self) -> KernelMatrix:
        if self.dtype == np.float64:
            return self
        other = copy.copy(self)
        other.dtype, other.error = np.float64, self._error * self.magnitude + self._skew
        vars(other).pop("bound", None)
        return other

    @cached_property
    def bound(self) -> ErrorBound:
        error = self._error + ROUNDOFF[self.dtype]
        return ErrorBound.of(self.dtype, error, 1.0, TINY[self.dtype] + self._skew / error, True)

    @cached_property
    def _product_bound(self) -> ErrorBound:
        """A product reads the values in float64, and the right way round."""
        return ErrorBound.of(np.float64, self._error, 1.0, 0.0, True)

    def against(self, data: Data) -> KernelMatrix:
        return self.given(data, training=False).exact

    def handle(self, workers: Workers) -> Handle:
        scratch = np.empty((2, 2 * len(self.places)), np.int64)  # Regression lists a row twice.
        mass = np.empty(scratch.shape[1])
        table = _StoredValues(
            self.values, self.places, self._product_bound, self._symmetric, scratch, mass
        )
        return handle_of(self, table, _fill_table, _apply_table)

    def apply(self, rows: Array, cols: Array, weights: Weights) -> Array:
        if self._symmetric:  # Read along the rows that have weights.
            return (weights.T @ self.exact.block(cols, rows)).T
        return super().apply(rows, cols, weights)

    def apply_with_errors(self, rows: Array, cols: Array, weights: Weights) -> tuple[Array, Array]:
        return tiled_product(self.exact, self._product_bound, rows, cols, weights)

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        gather(self.values, self.places[rows], self.places[cols], out, corner)


def stored_product(
    values: Array,
    slots: Array,
    places: Array,
    bound: ErrorBound,
    rows: Array,
    cols: Array,
    weights: Weights,
) -> tuple[Array, Array]:
    """Do as `apply_with_errors` does, where K[rows, cols] is values[slots, places], transposed."""
    values = read_only(values)
    sizes = bound.sizes(cols, weights)
    sums, mass = np.zeros((2, len(rows)))
    if weights.ndim == 1:
        _add_rows(values, slots, places, np.array(weights, float), sizes, sums, mass)
    else:
        gather(values, slots, places, block := np.empty((len(cols), len(rows))), 0)
        sums = (weights.T @ block).T
        mass = sizes @ np.abs(block, out=block)
    return sums, bound.errors(rows, len(cols) + 2, mass, sizes.sum(), sums)


@compiled
def gather(values: Array, rows: Array, cols: Array, out: Array, corner: int) -> None:
    for i in range(len(rows)):
        source, target = rows[i] * values.shape[1], i * out.shape[1] + corner
        for j in range(len(cols)):
            put(out, target + j, at(values, source + at(cols, j)))


@compiled
def _add_rows(
    values: Array, rows: Array, cols: Array, weights: Array, sizes: Array, out: Array, mass: Array
) -> None:
    """Add `weights` @ values[rows, cols] to `out`, and `sizes` @ their sizes to `mass`."""
    for i in range(0, len(rows), 2):
        other = min(i + 1, len(rows) - 1)
        first, second = rows[i] * values.shape[1], rows[other] * values.shape[1]
        a, b = weights[i], weights[other] * (other > i)
        size_a, size_b = abs(sizes[i]), abs(sizes[other]) * (other > i)
        for j in range(len(cols)):
            p, q = at(values, first + at(cols, j)), at(values, second + at(cols, j))
            put(out, j, at(out, j) + (a * p + b * q))
            put(mass, j, at(mass, j) + (size_a * abs(p) + size_b * abs(q)))


@subroutine
def _add_columns(
    values: Array, rows: Array, cols: Array, weights: Array, out: Array, mass: Array
) -> None:
    """Add values[rows, cols] @ `weights` to `out`, and write the size of its terms in `mass`."""
    for i in range(len(rows)):
        total = size = 0.0
        for j in range(len(cols)):
            term = at(values, at(rows, i) * values.shape[1] + at(cols, j)) * at(weights, j)
            total, size = total + term, size + abs(term)
        put(out, i, at(out, i) + total)
        put(mass, i, size)


@compiled
def _largest_skew(values: Array) -> float:
    """Give the largest |K[i, j] − K[j, i]|, a band at a time for the sake of the cache."""
    skew, count = 0.0, len(values)
    for begin in range(0, count, _BAND):
        for j in range(begin, count):
            for i in range(begin, min(begin + _BAND, count)):
                skew = max(skew, abs(at(values, i * count + j) - at(values, j * count + i)))
    return skew


@subroutine
def _fill_table(table: _StoredValues, rows: Array, cols: Array, out: Array, corner: int) -> None:
    scratch = _look_up(table, rows, cols, table.scratch)
    gather(table.values, scratch[0, : len(rows)], scratch[1, : len(cols)], out, corner)


@subroutine
def _apply_table(
    table: _StoredValues, rows: Array, cols: Array, weights: Array, out: Array, errors: Array
) -> None:
    """A symmetric table may be read along the few rows that have weights."""
    scratch, mass, size = _look_up(table, cols, rows, table.scratch), table.mass, 0.0
    for k in range(len(rows)):
        put(mass, k, 0.0)
    for k in range(len(cols)):
        size += abs(at(weights, k))
    slots, places = scratch[0, : len(cols)], scratch[1, : len(rows)]
    if table.symmetric:
        _add_rows(table.values, slots, places, weights, weights, out, mass)
    else:
        _add_columns(table.values, places, slots, weights, out, mass)
    add_errors(table.bound, rows, 0, len(cols) + 2, mass, size, out, errors)


@inlined
def _look_up(table: _StoredValues, first: Array, second: Array, out: Array) -> Array:
    """Write where two lists of rows are stored, each in a line of `out`."""
    for line, ids in enumerate((first, second)):
        for k in range(len(ids)):
            put(out, line * out.shape[1] + k, at(table.places, at(ids, k)))
    return out
