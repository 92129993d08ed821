"""Sort the columns within sparse rows. Vectorisers of text leave them out of order."""

import numpy as np

from widemargin.arrays import Array, Data
from widemargin.jit.decorators import compiled
from widemargin.jit.simd import at, put
from widemargin.jit.threads import Team
from widemargin.matrix.design import sparse_rows
from widemargin.matrix.design_loops import RowStore

_WORTH_COMPILING, _SHORTEST = 200_000, 20  # values in all, and in the mean row
_DIGIT = 8  # bits


def sorted_copy(matrix: Data, team: Team) -> Data:
    """Copy a CSR matrix whose column numbers have been checked, with each row in order."""
    count, width = matrix.shape
    if matrix.nnz < max(_WORTH_COMPILING, _SHORTEST * count):
        return matrix.sorted_indices()
    rows, digits = sparse_rows(matrix), -(-(width - 1).bit_length() // _DIGIT)
    values = np.empty(matrix.nnz, rows.values.dtype)
    columns = np.empty(matrix.nnz, rows.columns.dtype)
    longest = int((rows.ends - rows.starts).max())

    def sort(begin: int, end: int) -> None:
        orders, counts = np.empty(2 * longest, np.int64), np.empty(1 << _DIGIT, np.int64)
        _sort_rows(rows, digits, orders, counts, values, columns, begin, end)

    team.split(count, 5 * matrix.nnz / count, sort)
    return type(matrix)((values, columns, matrix.indptr.copy()), matrix.shape)


@compiled
def _sort_rows(
    rows: RowStore,
    digits: int,
    orders: Array,
    counts: Array,
    values: Array,
    columns: Array,
    begin: int,
    end: int,
) -> None:
    """A radix sort of each row's positions, which pass between the two halves of `orders`."""
    keys, mask = rows.columns, (1 << _DIGIT) - 1
    for row in range(begin, end):
        first, last, source, target = rows.starts[row], rows.ends[row], 0, len(orders) // 2
        for k in range(last - first):
            put(orders, k, first + k)
        for shift in range(0, digits * _DIGIT, _DIGIT):
            for digit in range(len(counts)):
                put(counts, digit, 0)
            for k in range(first, last):
                digit = at(keys, k) >> shift & mask
                put(counts, digit, at(counts, digit) + 1)
            place = target
            for digit in range(len(counts)):
                size = at(counts, digit)
                put(counts, digit, place)
                place += size
            for k in range(source, source + last - first):
                digit = at(keys, at(orders, k)) >> shift & mask
                put(orders, at(counts, digit), at(orders, k))
                put(counts, digit, at(counts, digit) + 1)
            source, target = target, source
        for k in range(last - first):
            put(values, first + k, at(rows.values, at(orders, source + k)))
            put(columns, first + k, at(keys, at(orders, source + k)))
