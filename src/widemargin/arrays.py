"""The array types that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

type Array = NDArray[Any]
type Data = Any
"""Rows of input: a C-ordered float matrix, a canonical CSR matrix, or objects for a callable."""

_CACHE_LINE = 64


def is_sparse(data: Data) -> bool:
    """Tell a sparse matrix, SciPy's or CuPy's, from a dense one."""
    return hasattr(data, "tocsr")


def densified(data: Data) -> Array:
    return data.toarray() if is_sparse(data) else data


def aligned_zeros(size: int, dtype: DTypeLike) -> Array:
    """Allocate a vector that starts on a cache line, so that no SIMD load straddles two."""
    length = size * np.dtype(dtype).itemsize
    raw = np.zeros(length + _CACHE_LINE, np.uint8)
    skip = -raw.__array_interface__["data"][0] % _CACHE_LINE
    return raw[skip : skip + length].view(dtype)


def read_only(array: Array) -> Array:
    """View an array as read-only. Numba would otherwise compile once for each kind."""
    view = array.view()
    view.flags.writeable = False
    return view


def require_finite(data: Data) -> None:
    """Refuse NaN and infinity, naming the first row that holds one."""
    values = data.data if is_sparse(data) else data.reshape(-1)
    if (finite := np.isfinite(values)).all():
        return
    first = int(finite.argmin())
    row = (
        data.indptr.searchsorted(first, "right") - 1 if is_sparse(data) else first // data.shape[1]
    )
    what = "NaN" if np.isnan(values[first]) else "infinity"
    raise ValueError(f"Input X contains {what}, first in row {row}. Impute or drop such values.")


def overflow_error() -> ValueError:
    return ValueError(
        "The kernel values are not finite: the data is too large and overflows. "
        "Scale the data, or lower gamma or the degree."
    )


def count_rows(data: Data) -> int:
    return data.shape[0] if hasattr(data, "shape") else len(data)


def take_rows(data: Data, rows: Array) -> Data:
    """Copy some rows of a matrix, or some items of a list."""
    return data[rows] if hasattr(data, "shape") else [data[row] for row in rows]
