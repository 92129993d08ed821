"""Dot products and distances between dense or sparse rows, for NumPy's arrays and CuPy's."""

import numpy as np

from widemargin.arrays import Array, Data, densified, is_sparse

_DENSE_COLUMNS, _DENSE_NUMBERS = 64, 2**23  # of sparse rows, at a time


def dots(a: Data, b: Data) -> Array:
    """Give a · b for each pair of rows, dense or sparse."""
    if not (is_sparse(a) and is_sparse(b)):
        return a @ b.T
    # One side is made dense, as CuPy's product of two large sparse matrices can come back as
    # zeros: https://github.com/cupy/cupy/issues/10033
    used = np.unique(b.indices)
    a, b, step = a[:, used], b[:, used], max(1, _DENSE_NUMBERS // max(len(used), 1024))
    begins = range(0, b.shape[0] or 1, step)
    return np.concatenate([a @ b[k : k + step].toarray().T for k in begins], axis=1)


def distances(a: Data, b: Data, power: int) -> Array:
    """Give Σ |a − b| ^ power, a column at a time."""
    like = a.data if is_sparse(a) else a
    if is_sparse(a) and is_sparse(b):
        used = np.unique(np.concatenate([a.indices, b.indices]))
        a, b = a[:, used], b[:, used]
    shape = a.shape[0], b.shape[0]
    total = np.zeros_like(like, np.result_type(a.dtype, b.dtype), "C", shape=shape)
    for begin in range(0, a.shape[1], _DENSE_COLUMNS):
        down, across = (densified(rows[:, begin : begin + _DENSE_COLUMNS]) for rows in (a, b))
        for p, q in zip(down.T, across.T, strict=True):
            total += abs(p[:, None] - q) ** power
    return total


def squared_norms(rows: Data) -> Array:
    if is_sparse(rows):
        return rows.multiply(rows) @ np.ones_like(rows.data, shape=rows.shape[1])
    return (rows * rows).sum(axis=1)
