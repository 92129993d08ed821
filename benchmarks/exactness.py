"""Recompute a fitted model's KKT gap in float64, sharing no code with the solver."""

from itertools import combinations

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import pairwise_kernels


def kkt_gap(model, X, y) -> float:
    """Give the largest violation over class pairs, from the model's public attributes."""
    kind, coefficients = type(model).__name__, sp.csr_array(model.dual_coef_).toarray()
    beta = np.zeros((len(coefficients), X.shape[0]))
    beta[:, model.support_] = coefficients
    if kind == "OneClassSVM":
        return _gap(-_product(model, X, beta[0]), beta[0], 0, 1)
    if kind in ("SVR", "NuSVR"):
        residual, epsilon = y - _product(model, X, beta[0]), getattr(model, "epsilon", 0)
        signs = np.repeat([1, -1], len(y))
        halves = np.r_[np.maximum(beta[0], 0), np.minimum(beta[0], 0)]
        return _signed_gap(
            np.tile(residual, 2) - signs * epsilon, halves, signs, model.C, kind == "NuSVR"
        )
    gaps = []
    for i, j in combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero(np.isin(y, model.classes_[[i, j]]))
        signs = np.where(y[rows] == model.classes_[i], 1, -1)
        pair = signs * abs(np.where(signs > 0, beta[j - 1, rows], beta[i, rows]))
        assert abs(pair.sum()) < 1e-9 * abs(pair).sum(), "the equality constraint is broken"
        C = model.C if kind == "SVC" else abs(pair).sum() / (model.nu * len(rows))
        gaps.append(
            _signed_gap(signs - _product(model, X[rows], pair), pair, signs, C, kind == "NuSVC")
        )
    return max(gaps)


def _product(model, X, beta):
    used = np.flatnonzero(beta)
    vectors, settings = X[used], {"gamma": model.gamma, "filter_params": True}
    blocks = (X[begin : begin + 1000] for begin in range(0, X.shape[0], 1000))
    return np.concatenate(
        [pairwise_kernels(b, vectors, model.kernel, **settings) @ beta[used] for b in blocks]
    )


def _signed_gap(residual, beta, signs, C, per_sign):
    lower, upper = np.minimum(signs * C, 0), np.maximum(signs * C, 0)
    parts = [signs > 0, signs < 0] if per_sign else [signs != 0]
    return max(_gap(residual[part], beta[part], lower[part], upper[part]) for part in parts)


def _gap(residual, beta, lower, upper):
    slack = 1e-10 * (upper - lower)
    assert ((lower - slack <= beta) & (beta <= upper + slack)).all(), "a bound is broken"
    rises, falls = beta < upper - slack * (upper != 0), beta > lower + slack * (lower != 0)
    return residual[rises].max(initial=-np.inf) - residual[falls].min(initial=np.inf)
