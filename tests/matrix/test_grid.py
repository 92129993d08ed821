import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import gram, true_gap

from widemargin import SVC
from widemargin.jit.simd import HAS_PAIR_PRODUCTS
from widemargin.jit.threads import Team
from widemargin.kernels import RBF, Linear, Polynomial, Sigmoid
from widemargin.matrix.fused import FusedMatrix
from widemargin.matrix.operand import Operand

pytestmark = pytest.mark.skipif(not HAS_PAIR_PRODUCTS, reason="this processor has no AVX2")


def pixels(seed, count=150, width=75, levels=256):
    return np.random.default_rng(seed).integers(levels, size=(count, width)) / (levels - 1)


def bound(kernel, X):
    operand = Operand.suiting(kernel, X, Team(1))
    return operand, FusedMatrix(kernel, operand, operand, np.float32)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "kernel",
    [RBF(gamma=0.1), RBF(), Linear(), Polynomial(2, 0.05, 1.0), Sigmoid(0.02, -0.5)],
    ids=str,
)
def test_whole_numbers_give_the_kernel_to_within_its_stated_error(kernel, dtype):
    X, rows = pixels(0).astype(dtype), np.arange(150)
    operand, matrix = bound(kernel, X)
    assert operand.whole(np.float32) is not None
    expected = kernel(X.astype(float), X.astype(float))
    assert_allclose(matrix.block(rows, rows), expected, rtol=0, atol=matrix.error)


@pytest.mark.parametrize("value", [0.5003, 1 / 255 + 1e-5, 200.0])
def test_one_value_off_the_grid_or_far_along_it_is_not_rounded(value):
    X, rows = pixels(1), np.arange(150)
    X[77, 3] = value
    operand, matrix = bound(RBF(gamma=1e-3), X)
    assert operand.step == pytest.approx(1 / 255)
    assert operand.whole(np.float32) is None
    assert_allclose(matrix.block(rows, rows), gram(X, X, gamma=1e-3), atol=matrix.error)


def test_the_largest_whole_numbers_do_not_overflow():
    X, rows = np.ones((40, 64)) * 4095, np.arange(40)
    X[::2] *= -1
    X[0, 0] = 1
    operand, matrix = bound(Linear(), X)
    assert operand.whole(np.float32) is not None
    assert_allclose(matrix.block(rows, rows), X @ X.T, rtol=2e-7)


@pytest.mark.parametrize("blur", [0, 0.001])
def test_a_model_of_pixels_is_exact_on_and_off_the_grid(blur):
    X, T = pixels(2, 900), pixels(3, 600) + blur * np.random.default_rng(4).normal(size=(600, 75))
    y = X[:, :5].sum(axis=1) > 2.5
    model = SVC(C=10, gamma=0.1).fit(X, y)
    assert true_gap(model, X, y) <= 1e-3
    values = gram(T, model.support_vectors_, gamma=0.1) @ model.dual_coef_[0] + model.intercept_
    assert_array_equal(model.predict(T), values > 0)


def test_a_missing_pixel_is_refused():
    X = pixels(5)
    X[77, 3] = np.nan
    with pytest.raises(ValueError, match="NaN, first in row 77"):
        SVC(gamma=0.1).fit(X, np.arange(150) % 2)
