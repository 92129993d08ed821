"""Every kind of matrix gives the oracle's values."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gram

from widemargin.jit.threads import Team
from widemargin.kernels import RBF, Laplacian, Linear, Polynomial, Sigmoid
from widemargin.matrix.binding import Placement, bind
from widemargin.matrix.cache import CachedMatrix
from widemargin.matrix.device import DeviceMatrix

KERNELS = {
    Linear(): lambda a, b: gram(a, b, "linear"),
    RBF(0.05): lambda a, b: gram(a, b, "rbf", 0.05),
    RBF(3.0): lambda a, b: gram(a, b, "rbf", 3.0),
    Laplacian(0.05): lambda a, b: gram(a, b, "laplacian", 0.05),
    Polynomial(3, 0.05, 1.0): lambda a, b: gram(a, b, "poly", 0.05, 3, 1.0),
    Sigmoid(0.5, -1.0): lambda a, b: gram(a, b, "sigmoid", 0.5, coef0=-1.0),
    2 * RBF(0.05) * Linear() + Linear(): lambda a, b: (
        (2 * gram(a, b, "rbf", 0.05) + 1) * gram(a, b, "linear")
    ),
}


def data(count, width, density, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(count, width)) * (random.random((count, width)) < density)


def assert_matches(matrix, expected):
    random = np.random.default_rng(1)
    for height, width in [(1, 1), (7, 211), (211, 7), (130, 67)]:
        rows, cols = (
            random.integers(n, size=k) for n, k in zip(expected.shape, (height, width), strict=True)
        )
        weights, block = random.normal(size=width), expected[np.ix_(rows, cols)]
        mix = sp.random_array((width, 5), density=0.4, rng=random, format="csr")
        mix.data -= 0.5
        for form in (matrix, matrix.exact):
            assert_allclose(form.block(rows, cols), block, atol=form.error + 1e-13, rtol=0)
            for factors in (weights, mix):
                values, errors = form.apply_with_errors(rows, cols, factors)
                assert (errors + 1e-12 >= abs(values - block @ factors).T).all()
                assert errors.max() < (2e-3 if form is matrix else 1e-10) * width * form.magnitude
                assert_array_equal(form.apply(rows, cols, factors), values)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize(("width", "density"), [(1, 1), (13, 1), (150, 1), (90, 0.1)])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_blocks_and_products(kernel, width, density, container):
    X, other = data(300, width, density), data(90, width, density, seed=2)
    matrix = bind(kernel, container(X), Placement(), Team(2))
    assert_matches(matrix, KERNELS[kernel](X, X))
    assert_matches(matrix.against(other), KERNELS[kernel](other, X))


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_device_gives_the_same_in_small_tiles(kernel, container, device):
    X, other = data(300, 13, 0.5), data(90, 13, 0.5, seed=2)
    device.tile = 2000
    matrix = DeviceMatrix(kernel, container(X), device)
    assert_matches(matrix, KERNELS[kernel](X, X))
    assert_matches(matrix.against(other), KERNELS[kernel](other, X))


@pytest.mark.parametrize("budget", [0, 50_000, 10**7])
def test_a_cached_matrix_is_right_whatever_its_budget(budget):
    X = data(300, 150, 1)
    matrix = CachedMatrix(
        bind(RBF(0.05), X, Placement(), Team(2)), np.arange(300)[::-1].copy(), budget
    )
    assert_matches(matrix, gram(X, X, gamma=0.05))
