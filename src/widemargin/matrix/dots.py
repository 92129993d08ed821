"""Products of data with weights that BLAS cannot give: repeatable, and free of cancellation."""

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Array, Data, densified, is_sparse, read_only
from widemargin.jit.decorators import compiled, compiled_sums, inlined
from widemargin.jit.simd import at, multiply_add, put
from widemargin.matrix.centring import NO_ORIGIN, shifted

_NO_COLUMNS = read_only(np.empty(0, np.int32))


def row_products(data: Data, weights: Data, origin: Array = NO_ORIGIN) -> Array:
    """Give (`data` − `origin`) @ `weights` in float64. No row's result depends on the others."""
    if is_sparse(data) or is_sparse(weights):
        return densified(shifted(data, origin) @ weights)
    lines = np.ascontiguousarray(np.atleast_2d(weights.T), float)
    products = np.empty((len(lines), len(data)))
    _multiply(read_only(np.ascontiguousarray(data)), read_only(origin), read_only(lines), products)
    return products[0] if weights.ndim == 1 else products.T


def weighted_sums(data: Data, origin: Array, rows: Array, weights: Data) -> Array:
    """Give (data[rows] − origin)ᵀ @ weights, as if summed with twice float64's digits.

    A sum of m terms is off by at most one rounding, and (2m + 4)² u² times the sum of their sizes
    (Ogita, Rump and Oishi, 2005). `origin` may be empty.
    """
    width = data.shape[1]
    if is_sparse(data) and len(filled := np.flatnonzero(origin)):
        sums = weighted_sums(data, origin[:0], rows, weights)
        sums[filled] = weighted_sums(data[:, filled].toarray(), origin[filled], rows, weights)
        return sums
    if is_sparse(data):
        stored = data.data, data.indptr, data.indices
    else:
        stored = np.ascontiguousarray(data).reshape(-1), _NO_COLUMNS, _NO_COLUMNS
    if weights.ndim == 1:
        ends, factors = np.array([0, len(rows)]), np.array(weights, float)
    else:
        outputs = sp.csc_array(weights)
        ends, rows, factors = outputs.indptr.astype(np.int64), rows[outputs.indices], outputs.data
    sums = np.zeros((len(ends) - 1, width))
    origin = read_only(origin if len(origin) else np.zeros(width))
    rows, (values, starts, columns) = np.array(rows, np.int64), map(read_only, stored)
    _add_up(values, starts, columns, origin, ends, rows, factors, np.zeros(width), sums)
    return sums[0] if weights.ndim == 1 else sums.T


def column_maxima(data: Data) -> Array:
    """Give the largest size of a value in each column of a canonical CSR matrix."""
    largest = np.zeros(data.shape[1])
    _raise_maxima(read_only(data.data), read_only(data.indices), largest)
    return largest


@compiled
def _raise_maxima(values: Array, columns: Array, largest: Array) -> None:
    for k in range(len(values)):
        put(largest, at(columns, k), max(at(largest, at(columns, k)), abs(at(values, k))))


@compiled_sums
def _multiply(data: Array, origin: Array, lines: Array, products: Array) -> None:
    width = data.shape[1]
    for row in range(len(data)):
        for line in range(len(lines)):
            total = 0.0
            for k in range(width):
                value = at(data, row * width + k)
                value = _difference(value, at(origin, k)) if len(origin) else value
                total += value * at(lines, line * width + k)
            put(products, line * len(data) + row, total)


@inlined
def _difference(a: float, b: float) -> float:
    """Its callers may reorder their sums, but not this."""
    return a - b


def _add_up(
    values: Array,
    starts: Array,
    columns: Array,
    origin: Array,
    ends: Array,
    rows: Array,
    factors: Array,
    lost: Array,
    sums: Array,
) -> None:
    """What each operation loses to rounding is found exactly, and is summed apart in `lost`."""
    width, dense = len(lost), len(starts) == 0
    for output in range(len(sums)):
        totals = sums[output]
        for term in range(ends[output], ends[output + 1]):
            row, factor = rows[term], factors[term]
            begin = row * width if dense else at(starts, row)
            for k in range(width if dense else at(starts, row + 1) - begin):
                column = k if dense else at(columns, begin + k)
                value, shift = np.float64(at(values, begin + k)), -at(origin, column)
                moved = value + shift
                part = moved - value
                loss = factor * ((value - (moved - part)) + (shift - part))
                product, before = factor * moved, at(totals, column)
                loss += multiply_add(factor, moved, -product)
                after = before + product
                part = after - before
                loss += (before - (after - part)) + (product - part)
                put(totals, column, after)
                put(lost, column, at(lost, column) + loss)
        for column in range(width):
            put(totals, column, at(totals, column) + at(lost, column))
            put(lost, column, 0.0)


_add_up = compiled(_add_up, fastmath=set())  # Every rounding must happen as it is written.
