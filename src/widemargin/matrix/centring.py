"""Move data to its column medians, where the kernel or the problem allows it.

That removes offsets, which cost digits, and turns a column's commonest value into a zero that
need not be stored.
"""

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Array, Data, is_sparse

NO_ORIGIN: Array = np.empty(0)
_SAMPLE = 31
_COSTLY_COPY = 200_000  # values
_FAR = 16  # times the span of a column


def sample_of(data: Data) -> Data:
    """Give a few evenly spaced rows."""
    return data[:: data.shape[0] // _SAMPLE + 1]


def centre_of(data: Data) -> Array | None:
    """Give the column medians of a sample, or None for sparse data whose medians are all zero."""
    sample = sample_of(data)
    middle = sample.shape[0] // 2
    if not is_sparse(data):
        return np.sort(sample, axis=0)[middle].astype(float)
    columns, counts = np.unique(sample.indices, return_counts=True)
    if not len(filled := columns[counts > middle]):
        return None
    centre = np.zeros(data.shape[1])
    centre[filled] = np.sort(sample[:, filled].toarray(), axis=0)[middle]
    return centre


def origin_of(data: Data) -> Array:
    """Give the centre, or an empty array where that is zero.

    Moving sparse rows means copying them, so many are moved only for an offset that costs digits.
    """
    centre = centre_of(data)
    if centre is not None and is_sparse(data) and data.nnz > _COSTLY_COPY:
        spans = np.ptp(sample_of(data)[:, np.flatnonzero(centre)].toarray(), axis=0)
        centre *= (abs(centre[centre != 0]) > _FAR * spans).any()
    return centre if centre is not None and centre.any() else NO_ORIGIN


def shifted(data: Data, centre: Array | None) -> Data:
    """Subtract `centre` from every row. Sparse data fills only where the centre is not zero."""
    if centre is None or not len(centre):
        return data
    if not is_sparse(data):
        return data - centre
    return data - sp.csr_array(np.ones((data.shape[0], 1))) @ sp.csr_array(centre[None])
