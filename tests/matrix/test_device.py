import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracle import blobs, gram, true_gap

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, Tuned
from widemargin.arrays import is_sparse
from widemargin.kernels import RBF, Laplacian, Linear, Polynomial
from widemargin.matrix.device import DeviceMatrix
from widemargin.matrix.fused import FusedMatrix


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_reaches_the_optimum(device, kind, kernel):
    X, y = blobs(0, [1200, 1000], 1.5, d=5)
    X += 3
    model = kind(kernel=kernel, gamma=0.2, cache_size=16, device="cuda").fit(X, y)
    assert true_gap(model, X, y) <= 1e-3


@pytest.mark.parametrize("container", [np.asarray, np.float32, sp.csr_array])
def test_the_model_is_an_ordinary_one(device, container):
    X, y = blobs(1, [300, 300, 300], 1.5, d=5)
    X = container(X)
    model = SVC(device="cuda", probability=True, random_state=0).fit(X, y)
    probabilities, classes = model.predict_proba(X), model.predict(X)
    on_cpu = pickle.loads(pickle.dumps(model)).set_params(device="cpu")
    assert_allclose(on_cpu.predict_proba(X), probabilities, atol=1e-9)
    assert_array_equal(on_cpu.predict(X), classes)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_timestamps_cost_no_accuracy(device, container):
    t = np.arange(100.0)[:, None]
    y = np.sin(t[:, 0] / 8)
    late = SVR(gamma=0.02, tol=1e-6, device="cuda").fit(container(t + 1.7e9), y)
    expected = SVR(gamma=0.02, tol=1e-6).fit(t, y).predict(t)
    assert_allclose(late.predict(container(t + 1.7e9)), expected, atol=2e-3)


@pytest.mark.parametrize(
    "kernel", [Laplacian(0.2), Polynomial(2), 0.5 * RBF(0.2) * Laplacian(0.1) + Linear()], ids=str
)
def test_other_kernels_give_the_model_of_the_cpu(device, kernel):
    X, y = blobs(3, [200, 200], 1.5, d=5)
    here, there = (SVC(kernel=kernel, tol=1e-6, device=d).fit(X, y) for d in ("cpu", "cuda"))
    assert_allclose(there.decision_function(X), here.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("kernel", [RBF(0.1), Laplacian(0.1), Linear()], ids=str)
def test_wide_sparse_rows_stay_sparse(device, kernel):
    X = sp.random_array((60, 5 * 10**6), density=2e-6, rng=np.random.default_rng(0), format="csr")
    X = sp.csr_array(sp.diags_array(np.arange(60.0) % 7) @ X)  # Some rows are empty.
    device.tile = 2**20
    matrix, everything = DeviceMatrix(kernel, X, device), np.arange(60)
    assert is_sparse(matrix._across)
    narrow = X[:, np.unique(X.indices)].toarray()
    expected = kernel(narrow, narrow)
    assert_allclose(matrix.exact.block(everything, everything), expected, atol=1e-10)
    assert_allclose(matrix.apply(everything, everything, np.ones(60)), expected.sum(1), atol=1e-9)


@pytest.mark.parametrize("kernel", [RBF(0.1), Laplacian(0.1)], ids=str)
def test_an_empty_sparse_row_is_the_origin(device, kernel):
    X, first = sp.csr_array(np.diag([0.0, 1, 1, 1])), np.arange(1)
    device.tile = 1
    matrix = DeviceMatrix(kernel, X, device).exact
    assert_allclose(matrix.block(np.arange(4), first).ravel(), np.exp([0, -0.1, -0.1, -0.1]))


def test_a_search_runs_on_the_device_and_finds_the_same_best(device, monkeypatch):
    X, y = blobs(4, [150, 150], 1.5, d=5)
    space = {"C": [0.01, 1], "gamma": [0.1, 10]}
    here = Tuned(SVC(), space).fit(X, y)
    monkeypatch.delattr(FusedMatrix, "__init__")  # Any kernel on the CPU now fails.
    there = Tuned(SVC(device="cuda"), space).fit(X, y)
    assert there.best_params_ == here.best_params_
    assert [t.score for t in there.trials_] == pytest.approx(
        [t.score for t in here.trials_], abs=0.004
    )


def test_bad_input_is_refused(device):
    X, y = blobs(2, [20, 20], 1)
    with pytest.raises(ValueError, match="only built-in kernels"):
        SVC(kernel=gram, device="cuda").fit(X, y)
    with np.errstate(all="ignore"), pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly", degree=10, gamma=1, device="cuda").fit(X * 1e40, y)
    X[3, 1] = np.nan
    with pytest.raises(ValueError, match="NaN, first in row 3"):
        SVC(gamma=1, device="cuda").fit(X, y)


def test_without_cupy_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ImportError, match=r"pip install.*\[gpu\]"):
        SVC(device="cuda").fit(*blobs(0, [5, 5], 1))


def test_without_a_gpu_there_is_no_silent_fallback(monkeypatch):
    def no_driver():
        raise RuntimeError("cudaErrorNoDevice")

    cupy = SimpleNamespace(cuda=SimpleNamespace(runtime=SimpleNamespace(memGetInfo=no_driver)))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    with pytest.raises(RuntimeError, match="no usable GPU"):
        SVC(device="cuda").fit(*blobs(0, [5, 5], 1))
