"""`SVC(kernel="linear")` on wide sparse rows keeps its own problem and its own gap."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC
from widemargin.solvers import SMO
from widemargin.solvers.linear import kernel

RANDOM = np.random.default_rng(0)
X = sp.csr_array(RANDOM.random((1600, 1500)) * (RANDOM.random((1600, 1500)) < 0.01))
SCORES = X @ RANDOM.normal(size=1500) + RANDOM.normal(size=1600)
Y = (SCORES > 1).astype(int)


@pytest.fixture
def without_smo(monkeypatch):
    monkeypatch.delattr(SMO, "_run")


def kkt_gap(model, y, upper):
    beta = np.zeros(len(y))
    beta[model.support_] = model.dual_coef_.toarray()[0]
    signs = 2.0 * y - 1
    assert abs(beta.sum()) < 1e-9
    assert ((signs * beta >= 0) & (signs * beta <= upper)).all()
    residuals = signs - X @ (X.T @ beta)
    rising, falling = beta < np.maximum(signs * upper, 0), beta > np.minimum(signs * upper, 0)
    return residuals[rising].max() - residuals[falling].min()


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_meets_the_kkt_conditions(without_smo, tol):
    weights = np.arange(len(Y)) % 4 / 4
    model = SVC(kernel="linear", tol=tol, warm_start=True).fit(X, Y, weights)
    assert kkt_gap(model, Y, weights) == pytest.approx(model.gap_, abs=1e-12)
    assert model.gap_ <= tol
    assert kkt_gap(model.set_params(C=0.5).fit(X, Y, weights), Y, weights / 2) <= tol


def test_the_intercept_keeps_up_at_a_small_c(without_smo):
    y = (np.quantile(SCORES, 0.51) < SCORES).astype(int)
    assert kkt_gap(SVC(kernel="linear", C=1e-3).fit(X, y), y, 1e-3) <= 1e-3


def test_smo_finishes_where_descent_is_slow(monkeypatch):
    monkeypatch.setattr(kernel, "PATIENCE", 0)
    assert kkt_gap(SVC(kernel="linear").fit(X, Y), Y, 1.0) <= 1e-3


def test_pairs_and_probabilities_agree_with_smo():
    y, settings = (
        np.digitize(SCORES, [-1, 1]),
        {"probability": True, "random_state": 0, "tol": 1e-6},
    )
    ours, smo = (SVC(kernel="linear", solver=s, **settings).fit(X, y) for s in ("auto", "smo"))
    assert ours.n_iter_.max() < smo.n_iter_.max() / 5
    assert_allclose(ours.predict_proba(X), smo.predict_proba(X), atol=1e-4)


def test_stops_at_its_time_limit(without_smo):
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = SVC(kernel="linear", time_limit=1e-9).fit(X, Y)
    assert kkt_gap(model, Y, 1.0) == pytest.approx(model.gap_)
