"""The bounds on rounding hold against extended precision, also where errors fall in step."""

import numpy as np
import pytest
import scipy.sparse as sp

from widemargin.jit.exponential import EXP2_ROUNDINGS
from widemargin.jit.threads import Team
from widemargin.kernels import RBF, Laplacian, Linear, Polynomial, Sigmoid
from widemargin.matrix.binding import Placement, bind
from widemargin.matrix.dots import row_products, weighted_sums
from widemargin.matrix.rounding import ROUNDOFF

Long = np.longdouble
pytestmark = pytest.mark.skipif(np.finfo(Long).eps > 1e-18, reason="needs extended precision")


def rbf(X, gamma):
    return np.exp(-gamma * sum((column[:, None] - column) ** 2 for column in X.T))


def laplacian(X, gamma):
    return np.exp(-gamma * sum(abs(column[:, None] - column) for column in X.T))


KERNELS = {
    "rbf": lambda g: (RBF(g), lambda X: rbf(X, g)),
    "narrow rbf": lambda g: (RBF(300 * g), lambda X: rbf(X, 300 * g)),
    "laplacian": lambda g: (Laplacian(g), lambda X: laplacian(X, g)),
    "linear": lambda g: (Linear(), lambda X: X @ X.T),
    "poly": lambda g: (Polynomial(3, g, -1), lambda X: (g * (X @ X.T) - 1) ** 3),
    "sigmoid": lambda g: (Sigmoid(g, 0.5), lambda X: np.tanh(g * (X @ X.T) + 0.5)),
    "composed": lambda g: (
        RBF(g) * Linear() + 0.3 * Laplacian(g),
        lambda X: rbf(X, g) * (X @ X.T) + 0.3 * laplacian(X, g),
    ),
}


def table(name):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 60))
    match name:
        case "like rows":  # Every entry of a block has the same error, and so has every addition.
            return X[np.arange(200) // 70, :4] + 1e-12 * X[:, :4]
        case "like columns":
            return np.repeat(abs(X[:, :1]), 300, axis=1)[:70]
        case "outliers":
            return X[:, :5] * np.where(np.arange(200) % 50, 1, 30)[:, None]
        case "pixels":
            return random.integers(256, size=X.shape) / 255
        case "sparse":
            return sp.csr_array(X * (random.random(X.shape) < 0.1))


@pytest.mark.parametrize("family", KERNELS)
@pytest.mark.parametrize("name", ["like rows", "like columns", "outliers", "pixels", "sparse"])
def test_no_entry_or_product_is_off_by_more_than_its_bound(family, name):
    X = table(name)
    kernel, formula = KERNELS[family](1 / X.shape[1])
    K, rows = formula(Long(X.toarray() if sp.issparse(X) else X)), np.arange(X.shape[0])
    matrix, cols = bind(kernel, X, Placement(), Team(1)), np.repeat(rows, 10)
    for form in (matrix, matrix.exact):
        block, bound = form.block(rows, rows), form.bound
        scales = np.outer(bound.down.take(rows, mode="clip"), bound.across.take(rows, mode="clip"))
        allowed = scales * (abs(block) + bound.floor if bound.relative else bound.floor)
        assert (abs(block - K) <= 1.05 * np.minimum(allowed, form.error)).all()

        for weights in (np.full(len(cols), 0.1), np.where(cols % 2, 1e3, -1e3) / 3):
            for factors in (weights, sp.csr_array(np.outer(weights, [1, -0.7]))):
                values, errors = form.apply_with_errors(rows, cols, factors)
                expected = K[:, cols] @ Long(factors.toarray() if factors.ndim > 1 else factors)
                own = 1e-18 * abs(K[:, cols]) @ abs(weights)  # the error of `expected`
                assert (errors + own >= abs(values - expected).T).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_exponential_is_as_accurate_as_the_bounds_assume(dtype):
    # With this gamma the exponent is −|x| exactly, so the exponential makes all of the error.
    gamma, x = 1 / np.log2(np.e), np.arange(2**16)[:, None] / 2**14
    matrix = bind(Laplacian(gamma), np.array([[0.0], [0], [1]]), Placement(), Team(1))
    matrix = (matrix if dtype == np.float32 else matrix.exact).against(x)
    assert gamma * np.log2(np.e) == 1
    errors = matrix.block(np.arange(len(x)), np.arange(1)) / np.exp2(-Long(x)) - 1
    assert abs(errors).max() <= EXP2_ROUNDINGS[dtype] * ROUNDOFF[dtype]


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_weighted_sum_loses_nothing_to_cancellation(container):
    X = np.array([[1e17, 0.1], [3.0, 0], [1e17, 0.1], [0, 1e-9]])
    sums = weighted_sums(
        container(X), np.array([0.3, 0]), np.arange(4), np.array([0.7, 1, -0.7, -1])
    )
    assert sums.tolist() == [3.0, -1e-9]


def test_a_product_does_not_depend_on_the_other_rows():
    X, weights = np.random.default_rng(0).normal(size=(2, 101, 101))
    singly = np.vstack([row_products(row[None], weights) for row in X])
    assert (row_products(X, weights) == singly).all()
