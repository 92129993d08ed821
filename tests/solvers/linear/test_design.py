"""Each way of storing the rows gives the products that NumPy does."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from widemargin.jit.threads import Team
from widemargin.matrix.design import DesignMatrix
from widemargin.matrix.sorting import sorted_copy
from widemargin.watch import Watch

RANDOM = np.random.default_rng(0)


def rows(count, width, density):
    return RANDOM.normal(size=(count, width)) * (RANDOM.random((count, width)) < density)


def shuffled(dense):
    """Give CSR rows whose columns are in no order."""
    order = RANDOM.permutation(dense.shape[1])
    matrix = sp.csr_array(dense[:, order])
    return sp.csr_array(
        (matrix.data, order[matrix.indices].astype(np.int32), matrix.indptr), dense.shape
    )


def halved(dense):
    """Give CSR rows that hold each value as two halves."""
    matrix = sp.csr_array(dense)
    parts = np.repeat(matrix.data / 2, 2), np.repeat(matrix.indices, 2), 2 * matrix.indptr
    return sp.csr_array(parts, dense.shape)


def denser_at_the_end():
    dense = rows(4000, 70, 0.01)
    dense[-1500:] = rows(1500, 70, 0.55) * (np.arange(1500) % 2 + 1)[:, None]
    return dense


LAYOUTS = {
    "dense": rows(300, 29, 1),
    "one column": rows(9, 1, 1),
    "fortran": np.asfortranarray(rows(50, 7, 1)),
    "in parts": rows(40_000, 21, 1),
    "packed": rows(4000, 70, 0.1),
    "packed around an origin": rows(4000, 70, 0.1) - np.arange(70) % 3,
    "too dense to pack": denser_at_the_end(),
    "short sparse rows": shuffled(rows(300, 90, 0.05)),
    "long sparse rows": shuffled(rows(300, 20, 0.9)),
    "repeated columns": halved(rows(30, 20, 0.3)),
}


@pytest.mark.parametrize("data", LAYOUTS.values(), ids=LAYOUTS)
def test_products(data):
    matrix, count = DesignMatrix.of(data, 2.0, Team(2)), data.shape[0]
    X = np.c_[sp.csr_array(data).toarray(), np.full(count, 2.0)]
    weights, factors = rows(2, X.shape[1], 1), rows(2, count, 0.7)
    assert_allclose(
        matrix.products(weights, factors[0]), weights @ X.T * (factors[0] != 0), atol=1e-9
    )
    assert_allclose(matrix.sums(factors), factors @ X, atol=1e-9)
    assert_allclose(matrix.gram(factors[0], Watch()), X.T * factors[0] @ X, atol=1e-9)
    if matrix.origin is None:
        assert_allclose(matrix.norms, (X[:, :-1] ** 2).sum(axis=1))
        assert_allclose(matrix.squares(factors[0]), factors[0] @ X**2, atol=1e-9)
        columns = np.arange(X.shape[1])[::-2][::-1]
        lines = matrix.transposed(factors[0], columns).take(np.arange(len(columns)))
        assert_allclose(lines, (X.T * factors[0])[columns][:, factors[0] != 0])


def test_rows_are_packed_only_where_that_saves_room():
    packed = {
        name
        for name, data in LAYOUTS.items()
        if DesignMatrix.of(data, 1, Team(2)).stored < data.size / 2
    }
    assert packed == {"packed", "packed around an origin"}


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_packing_keeps_what_is_not_finite(value):
    data = LAYOUTS["packed around an origin"].copy()
    data[77, 9] = value
    with pytest.raises(ValueError, match="first in row 77"):
        DesignMatrix.of(data, 1, Team(1))


@pytest.mark.parametrize("width", [200, 3000])
def test_sorting_columns(width):
    dense = rows(1500, width, 150 / width)
    dense[3] = 0
    found, expected = sorted_copy(shuffled(dense), Team(2)), sp.csr_array(dense)
    assert_array_equal(found.indices, expected.indices)
    assert_array_equal(found.data, expected.data)
