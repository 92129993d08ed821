import numpy as np
import pytest
import scipy.sparse as sp
from oracle import blobs, least_objective, true_gap
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

LINEAR = {"kernel": "linear", "solver": "interior-point"}


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_reaches_the_optimum_with_exact_zeros(kind):
    X, y = blobs(0, [90, 60], 1.5, d=4)
    X += 3
    model = kind(**LINEAR).fit(X, y)
    assert true_gap(model, X, y) <= 1e-3
    assert model.objective_ == pytest.approx(least_objective(model, X, y), rel=1e-6)
    by_smo = kind(kernel="linear", solver="smo", tol=1e-9).fit(X, y)
    assert model.support_.tolist() == by_smo.support_.tolist()
    assert model.intercept_ == pytest.approx(by_smo.intercept_, abs=1e-3)


@pytest.mark.parametrize("C", [1e-4, 1, 1e5])
@pytest.mark.parametrize("scale", [1e-3, 1, 300])
def test_takes_a_few_dozen_steps_whatever_the_c_or_the_scale(C, scale):
    X, y = blobs(1, [300, 200], 1, d=5)
    X[:, 1] *= scale
    model = SVC(C=C, **LINEAR).fit(X, y)
    assert model.n_iter_[0] < 60
    assert true_gap(model, X, y) <= 1e-3


def test_max_iter_counts_its_steps():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert SVC(max_iter=2, **LINEAR).fit(*blobs(2, [50, 50], 1)).n_iter_[0] == 2


def test_wide_sparse_data_stays_with_smo():
    X = sp.random_array((600, 50_000), density=4e-4, rng=np.random.default_rng(0), format="csr")
    y = np.arange(600) % 2
    model = SVC(kernel="linear").fit(X, y)
    assert model.n_iter_[0] > 200
    used = X[:, np.unique(X.indices)]
    assert true_gap(model, used, y) <= 1e-3
