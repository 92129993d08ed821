"""A formulation and a kernel, added as docs/architecture.md says, work like the others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import blobs

import widemargin
from widemargin import SVC, SVR, Tuned, kernels, pairwise, problems
from widemargin.estimators import machine
from widemargin.estimators.regressors import Regressor


@pytest.fixture(autouse=True)
def registries():
    tables = kernels.NAMED, problems.FORMULATIONS, machine.ESTIMATORS
    before = [*map(dict, tables)]
    yield
    for table, entries in zip(tables, before, strict=True):
        table.clear()
        table.update(entries)


@pytest.fixture
def quantile_svr():
    @problems.formulation("regression")
    def quantile_svr(matrix, rows, y, weights, *, C, quantile):
        problem = problems.epsilon_svr(matrix, rows, y, weights, C=C, epsilon=0.0)
        problem.upper *= np.where(problem.signs > 0, quantile, 1 - quantile)
        return problem

    @machine.estimator
    class QuantileSVR(Regressor):
        __module__ = "widemargin.estimators.regressors"
        formulation = "quantile_svr"
        C: float = 1.0
        quantile: float = 0.5

    return QuantileSVR


def test_a_formulation_fits_tunes_and_saves(quantile_svr, tmp_path):
    X, _ = blobs(0, [400], 0)
    y = X[:, 0] + np.random.default_rng(0).normal(size=400)
    model = quantile_svr(quantile=0.9).fit(X, y)
    assert np.mean(y < model.predict(X)) == pytest.approx(0.9, abs=0.03)
    median = quantile_svr(C=2).fit(X, y)
    assert_allclose(median.predict(X), SVR(epsilon=0).fit(X, y).predict(X), atol=0.01)

    widemargin.save(model, path := tmp_path / "model.json")
    loaded = widemargin.load(path)
    assert (type(loaded), loaded.quantile) == (quantile_svr, 0.9)
    assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="cannot hold the formulation quantile_svr"):
        widemargin.save(model, path, format="libsvm")
    assert Tuned(quantile_svr(), budget=4, verbose=False).fit(X, y).best_params_.keys() == {
        "C",
        "gamma",
    }


def test_a_kernel_is_named_described_and_saved(tmp_path):
    @kernels.named
    class Cauchy(kernels.Named):
        is_convex = True
        distance_power = 2
        gamma: float | None = None
        power: float = 1.0

        def evaluate(self, a, b):
            return (
                1 + kernels.gamma_of(self, a.shape[1]) * pairwise.distances(a, b, 2)
            ) ** -self.power

    X, y = blobs(0, [150, 150], 1.5)
    model = SVC(kernel="cauchy", gamma=2).fit(X, y)
    K = 1 / (1 + 2 * ((X[:, None] - X) ** 2).sum(axis=2))
    expected = SVC(kernel="precomputed").fit(K, y).decision_function(K)
    assert_allclose(model.decision_function(X), expected, atol=0.01)

    assert model.default_space(X + 1000, y) == SVC().default_space(X, y)

    model = SVC(kernel="cauchy(gamma=2, power=3) + linear").fit(X, y)
    widemargin.save(model, path := tmp_path / "model.json")
    assert_array_equal(widemargin.load(path).decision_function(X), model.decision_function(X))
    with pytest.raises(ValueError, match="NaN, first in row 1"):
        model.predict([[0, 0], [0, np.nan]])
    with pytest.raises(ValueError, match="no formula for the kernel cauchy"):
        widemargin.save(model, path, format="onnx")
